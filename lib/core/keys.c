/* Jobs that share a key run one at a time, in order.
 *
 * The unsettled jobs of one key form a ring, which is their line. The first of each line has the
 * key's turn, and is a node of the queue's tree. At each level, the next two bits of the hash
 * choose the child. The hashes are random, so the tree stays shallow with no balancing.
 *
 * Rejected: a hash table. It would have to grow and shrink, and the allocator cannot be called
 * under the lock. The tree lives in the jobs' own records, so a key with no job costs nothing. */
#include "core/queue.h"

#include <string.h>

/* ---- SipHash-1-3. Keys come from the network, so nobody may be able to make two collide ---- */

static uint64_t rotate_left(uint64_t word, int bits) { return word << bits | word >> (64 - bits); }

static inline void mix_state(uint64_t v[4])
{
    v[0] += v[1];
    v[2] += v[3];
    v[1] = rotate_left(v[1], 13) ^ v[0];
    v[3] = rotate_left(v[3], 16) ^ v[2];
    v[0] = rotate_left(v[0], 32) + v[3];
    v[2] += v[1];
    v[1] = rotate_left(v[1], 17) ^ v[2];
    v[3] = rotate_left(v[3], 21) ^ v[0];
    v[2] = rotate_left(v[2], 32);
}

static inline void absorb_word(uint64_t v[4], uint64_t word)
{
    v[3] ^= word;
    mix_state(v);
    v[0] ^= word;
}

uint64_t crew__key_hash(const engine *owner, const void *key, size_t size)
{
    const uint64_t *seed = owner->hash_seed;
    uint64_t v[4] = {seed[0] ^ 0x736f6d6570736575, seed[1] ^ 0x646f72616e646f6d,
                     seed[0] ^ 0x6c7967656e657261, seed[1] ^ 0x7465646279746573};
    const unsigned char *bytes = key;
    uint64_t word;
    for (size_t words = size / sizeof word; words > 0; words--, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        absorb_word(v, word);
    }
    word = (uint64_t)size << 56;
    for (size_t i = 0; i < size % sizeof word; i++)
        word |= (uint64_t)bytes[i] << 8 * i;
    absorb_word(v, word);
    v[2] ^= 0xff;
    for (int round = 0; round < 3; round++)
        mix_state(v);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

/* ---- The tree ---- */

/* Where the first job of that link's key is, or would go. */
static key_link **find_place(const key_link *link)
{
    key_link **place = &link->job->queue->keys;
    for (uint64_t path = link->hash; *place && (*place)->hash != link->hash;
         path >>= KEY_BITS_PER_LEVEL)
        place = &(*place)->children[path % KEY_CHILDREN];
    return place;
}

bool crew__key_enter(key_link *link)
{
    key_link **place = find_place(link);
    if (*place) {
        ring_insert_before(&(*place)->in_line, &link->in_line);
        return false;
    }
    ring_of_one(&link->in_line);
    memset(link->children, 0, sizeof link->children);
    *place = link;
    return true;
}

static key_link **place_of_any_child(key_link *node)
{
    for (int i = 0; i < KEY_CHILDREN; i++)
        if (node->children[i])
            return &node->children[i];
    return NULL;
}

/* Any leaf below a node has a hash that leads to that node's place. NULL if the node is a leaf. */
static key_link *take_leaf_below(key_link *node)
{
    key_link **place = NULL;
    for (key_link **below; (below = place_of_any_child(node)); node = *place)
        place = below;
    if (!place)
        return NULL;
    *place = NULL;
    return node;
}

job *crew__key_leave(key_link *link)
{
    list_node *next_in_line = ring_remove(&link->in_line);
    if (extension_of(link->job)->awaits_key)
        return NULL;
    key_link *heir =
        next_in_line ? CONTAINER_OF(next_in_line, key_link, in_line) : take_leaf_below(link);
    key_link **place = find_place(link);
    if (heir)
        memcpy(heir->children, link->children, sizeof link->children);
    *place = heir;
    return next_in_line ? heir->job : NULL;
}

job *crew__key_holder(const key_link *link)
{
    const key_link *first = *find_place(link);
    return first ? first->job : NULL;
}
