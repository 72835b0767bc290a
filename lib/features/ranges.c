/* Handing out the indexes of a batch.
 *
 * With a grain, every thread takes the next range from one shared index. That keeps the order, but
 * a loop that runs again finds its data in another core's cache, and the index moves between cores
 * for each range.
 *
 * Without a grain, each slot has a stretch of the indexes, cut into pieces. Its owner takes pieces
 * from the front, and touches no other thread's memory. A thread whose own stretch is done takes
 * single pieces from the backs of the others. So uneven items balance, and a stretch whose owner
 * never comes is shared out. */
#include "features/ranges.h"

enum {
    PIECES_PER_STRETCH = 32,
    MOST_PIECES_AT_ONCE = 4, /* for the owner, and never above a quarter of what is left */
    END_SHIFT = 16,
    FIRST_MASK = (1 << END_SHIFT) - 1,
};

size_t crew__ranges_init(ranges *all)
{
    all->started = all->count;
    if (!all->stretches)
        return (all->count - 1) / all->grain + 1;
    unsigned stretches = all->stretch_count;
    unsigned pieces = stretches * PIECES_PER_STRETCH;
    if (all->count < pieces)
        pieces = (unsigned)all->count;
    all->piece_size = all->count / pieces;
    all->longer_pieces = all->count % pieces;
    for (unsigned i = 0, first = 0, end; i < stretches; i++, first = end) {
        end = pieces * (i + 1) / stretches;
        sync_init(&all->stretches[i].pieces, first | end << END_SHIFT);
    }
    return pieces;
}

/* Adding blindly to the index could overflow it. */
static range claim_in_order(ranges *all)
{
    size_t begin = sync_load_relaxed(&all->unclaimed);
    while (begin < all->count) {
        size_t end = all->count - begin > all->grain ? begin + all->grain : all->count;
        if (sync_swap_if(&all->unclaimed, &begin, end))
            return (range){begin, end};
    }
    return (range){0, 0};
}

static size_t start_of_piece(const ranges *all, size_t piece)
{
    return piece * all->piece_size + (piece < all->longer_pieces ? piece : all->longer_pieces);
}

static uint32_t pieces_left(uint32_t pieces)
{
    return (pieces >> END_SHIFT) - (pieces & FIRST_MASK);
}

static inline range claim_from_stretch(const ranges *all, stretch *from, bool is_owner)
{
    uint32_t pieces = sync_load_relaxed(&from->pieces);
    for (uint32_t left; (left = pieces_left(pieces)) > 0;) {
        uint32_t taken = is_owner && left >= 8 ? left / 4 : 1;
        if (taken > MOST_PIECES_AT_ONCE)
            taken = MOST_PIECES_AT_ONCE;
        uint32_t first = is_owner ? pieces & FIRST_MASK : (pieces >> END_SHIFT) - 1;
        uint32_t rest = is_owner ? pieces + taken : pieces - (1U << END_SHIFT);
        if (sync_swap_if(&from->pieces, &pieces, rest))
            return (range){start_of_piece(all, first), start_of_piece(all, first + taken)};
    }
    return (range){0, 0};
}

range crew__ranges_claim(ranges *all, int slot)
{
    if (!all->stretches)
        return claim_in_order(all);
    unsigned count = all->stretch_count;
    unsigned own = (unsigned)slot < count ? (unsigned)slot : (unsigned)slot % count;
    range claimed = claim_from_stretch(all, &all->stretches[own], true);
    for (unsigned other = own; claimed.end == 0;) {
        other = other + 1 < count ? other + 1 : 0;
        if (other == own)
            break;
        claimed = claim_from_stretch(all, &all->stretches[other], false);
    }
    return claimed;
}

bool crew__ranges_are_gone(const ranges *all)
{
    for (unsigned i = 0; i < all->stretch_count; i++)
        if (pieces_left(sync_load(&all->stretches[i].pieces)) > 0)
            return false;
    return all->stretches || sync_load(&all->unclaimed) == all->count;
}

void crew__ranges_stop(ranges *all)
{
    for (unsigned i = 0; i < all->stretch_count; i++)
        sync_store(&all->stretches[i].pieces, 0);
    size_t begin = sync_load(&all->unclaimed);
    while (begin < all->count)
        if (sync_swap_if(&all->unclaimed, &begin, all->count)) {
            all->started = begin;
            return;
        }
}
