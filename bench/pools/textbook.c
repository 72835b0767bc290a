/* The pool of the textbooks: one mutex, one condition variable, and a signal for each job. */
#include "adapter.h"
#include "support.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct node {
    struct node *next;
    task *job;
} node;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t not_empty = PTHREAD_COND_INITIALIZER;
static node *head;
static node **tail = &head;

static void *serve(void *unused)
{
    (void)unused;
    for (;;) {
        pthread_mutex_lock(&lock);
        while (!head)
            pthread_cond_wait(&not_empty, &lock);
        node *first = head;
        head = first->next;
        if (!head)
            tail = &head;
        pthread_mutex_unlock(&lock);
        first->job->run(first->job);
        free(first);
    }
    return NULL;
}

static void start(const pool_settings *settings)
{
    for (int i = 0; i < settings->workers; i++) {
        pthread_t thread;
        require(pthread_create(&thread, NULL, serve, NULL) == 0, "pthread_create");
    }
}

static void post(task *job)
{
    node *last = allocate(sizeof *last);
    *last = (node){NULL, job};
    pthread_mutex_lock(&lock);
    *tail = last;
    tail = &last->next;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&not_empty);
}

void describe_textbook(adapter *self) { *self = (adapter){.start = start, .post = post}; }
