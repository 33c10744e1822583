#include "transport/net/poll.h"

#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/timerfd.h>

#include "base/job_status.h"
#include "base/waiting.h"
#include "transport/net.h"
#include "transport/net/keepalive.h"
#include "transport/net/rdma.h"
#include "transport/net/receive.h"
#include "transport/net/send.h"
#include "transport/net/send_thread.h"
#include "transport/proxy/proxy.h"

enum {
    MAX_EAGER_SENDS = 4,
    BATCH_NS = 100 * 1000 /* how often a polling progress thread flushes the batches */
};

/* ---- One round ---- */

static bool progress_backends(const struct fsh_net *net) {
    bool has_moved = net->intra_node->ops->progress(net->intra_node);
    if (net->send.thread) has_moved |= fsh_send_thread_progress(net->send.thread);
    return (net->inter_node && net->inter_node->ops->progress(net->inter_node)) || has_moved;
}

bool fsh_poll(struct fsh_net *net, uint64_t now, bool is_waiting) {
    if (FSH_UNLIKELY(fsh_job_has_failed())) return false;
    bool kernels_are_posting = net->proxy && fsh_proxy_poll_fifo(net->proxy, net, now);
    if ((is_waiting && !kernels_are_posting) || now - net->poll.batches_closed_ns > BATCH_NS) {
        fsh_flush_all_batches(net);
        net->poll.batches_closed_ns = now;
    }
    bool has_moved = fsh_transmit(net) | kernels_are_posting;
    has_moved |= progress_backends(net);
    has_moved |= fsh_retry_backlogs(net);
    if (net->proxy) has_moved |= fsh_proxy_poll_receive_queue(net->proxy, now);
    if (fsh_keepalive_is_needed(net) && now - net->poll.keepalive_ns >= FSH_KEEPALIVE_TICK_NS) {
        fsh_keepalive_tick(net);
        net->poll.keepalive_ns = now;
    }
    has_moved |= fsh_transmit(net);
    net->poll.eager_sends = 0;
    atomic_store_explicit(&net->poll_is_due, false, memory_order_relaxed);
    return has_moved;
}

static bool has_unfinished_work(const struct fsh_net *net) {
    return fsh_has_unsent_messages(net) || fsh_rdma_is_busy(net) ||
           net->lists[FSH_ENDPOINTS_STALLED];
}

int64_t fsh_max_sleep_ns(const struct fsh_net *net, uint64_t now) {
    if (net->rdma.awaits_arrival) return FSH_SHORT_NAP_NS;
    if (net->proxy) { /* nothing wakes the thread when a kernel posts */
        uint64_t longest = net->proxy->receive_queue_is_busy ? FSH_PROXY_NAP_NS : FSH_NAP_NS;
        uint64_t ns = (now - net->proxy->active_ns) / 64;
        return (int64_t)MIN(MAX(ns, FSH_SHORT_NAP_NS), longest);
    }
    if (has_unfinished_work(net)) return FSH_NAP_NS;
    return fsh_keepalive_is_needed(net) ? FSH_KEEPALIVE_TICK_NS : FSH_FOREVER;
}

/* ---- The lock ---- */

bool fsh_poll_try_lock(struct fsh_net *net) {
    return !atomic_load(&net->lock_waiters) && pthread_mutex_trylock(&net->lock) == 0;
}

void fsh_poll_unlock(struct fsh_net *net) {
    atomic_store_explicit(&net->has_batches, net->lists[FSH_ENDPOINTS_BATCHING] != NULL,
                          memory_order_relaxed);
    pthread_mutex_unlock(&net->lock);
}

void fsh_net_lock(struct fsh_net *net) {
    if (pthread_mutex_trylock(&net->lock) == 0) return;
    atomic_fetch_add(&net->lock_waiters, 1);
    pthread_mutex_lock(&net->lock);
    atomic_fetch_sub(&net->lock_waiters, 1);
}

static bool is_in_use(const struct fsh_net *net) {
    return atomic_load_explicit(&net->is_in_use, memory_order_relaxed);
}

void fsh_net_unlock(struct fsh_net *net) {
    if (atomic_load_explicit(&net->poll_is_due, memory_order_relaxed))
        fsh_poll(net, fsh_now_ns(), false);
    fsh_transmit(net);
    if (!is_in_use(net) && (net->proxy || net->lists[FSH_ENDPOINTS_USED]))
        atomic_store(&net->is_in_use, true);
    if (net->poll.thread_sleep_ns > FSH_NAP_NS &&
        fsh_max_sleep_ns(net, fsh_now_ns()) < net->poll.thread_sleep_ns) {
        net->poll.thread_sleep_ns = 0;
        eventfd_write(net->thread.wake_fd, 1);
    }
    fsh_poll_unlock(net);
}

/* ---- Application threads ---- */

void fsh_restart_hand_off_timer(const struct fsh_net *net) {
    timerfd_settime(net->thread.hand_off_timer_fd, 0,
                    &(struct itimerspec){.it_value.tv_nsec = FSH_NAP_NS}, NULL);
}

/* The progress thread stays asleep only while an application thread keeps polling. One that sleeps
 * or computes between polls leaves the progress thread to wait for messages. */
static void note_application_poll(struct fsh_net *net, uint64_t now) {
    bool keeps_polling = now - net->poll.application_polled_ns < FSH_BUSY_POLL_NS;
    net->poll.application_polled_ns = now;
    if (!keeps_polling) {
        net->poll.timer_set_ns = now;
        return;
    }
    atomic_store_explicit(&net->busy_polled_ns, now, memory_order_relaxed);
    if (net->proxy || now - net->poll.timer_set_ns < FSH_NAP_NS / 2) return;
    fsh_restart_hand_off_timer(net);
    net->poll.timer_set_ns = now;
}

bool fsh_poll_while_waiting(void) {
    struct fsh_net *net = fsh_world.net;
    if (!is_in_use(net) && !net->intra_node->ops->has_messages(net->intra_node)) return false;
    if (!fsh_poll_try_lock(net)) return false;
    uint64_t now = fsh_now_ns();
    note_application_poll(net, now);
    bool has_moved = fsh_poll(net, now, true);
    fsh_net_unlock(net);
    return has_moved;
}

void fsh_net_push(void) {
    struct fsh_net *net = fsh_world.net;
    if (!net || !atomic_load_explicit(&net->has_batches, memory_order_relaxed)) return;
    fsh_net_lock(net);
    fsh_flush_all_batches(net);
    net->poll.eager_sends = 0;
    fsh_net_unlock(net);
}

bool fsh_may_send_eagerly(struct fsh_net *net) {
    if (net->poll.eager_sends == MAX_EAGER_SENDS) return false;
    net->poll.eager_sends++;
    return true;
}
