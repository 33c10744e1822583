// Streams, events and graphs. A graph is the captured work in the order of capture.
#include "stream.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "memory.h"
#include "support.h"

static std::atomic<uint64_t> next_id = 1;

struct CUgraph_st {
    uint64_t id = next_id++;
    std::vector<emulator::Work> steps;
    bool invalidated = false;
};

namespace emulator {

std::recursive_mutex driver_lock;

namespace {

// Everything in this file is guarded by it.
std::mutex lock;

struct Stream {
    bool blocking = true; // ordered with the default stream
    bool closed = false;
    std::deque<Work> queue;
    uint64_t submitted = 0, completed = 0;
    std::condition_variable changed;
    CUgraph capture = nullptr;
    int device = current_device();
    uint64_t id = next_id++;
};

// A stream's work up to some moment.
struct Mark {
    std::shared_ptr<Stream> stream;
    uint64_t count = 0;

    bool is_reached() const { return !stream || stream->completed >= count; }

    void wait() const {
        std::unique_lock guard(lock);
        while (!is_reached()) stream->changed.wait(guard);
    }
};

auto &streams = *new std::map<CUstream, std::shared_ptr<Stream>>;
auto &destroyed = *new std::list<Mark>; // their work goes on

void serve(const std::shared_ptr<Stream> &stream) {
    pthread_setname_np(pthread_self(), "cuda00000000000"); // as the driver names its threads
    allow_gpu_memory();
    std::unique_lock guard(lock);
    while (!stream->closed || !stream->queue.empty()) {
        if (stream->queue.empty()) {
            stream->changed.wait(guard);
            continue;
        }
        Work work = std::move(stream->queue.front());
        stream->queue.pop_front();
        guard.unlock();
        work();
        guard.lock();
        stream->completed++;
        stream->changed.notify_all();
    }
}

std::shared_ptr<Stream> start_stream() {
    auto stream = std::make_shared<Stream>();
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    std::thread(serve, stream).detach();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return stream;
}

bool is_default(CUstream handle) { return !handle || handle == CU_STREAM_LEGACY; }

const std::shared_ptr<Stream> &find(CUstream handle) {
    if (is_default(handle)) {
        auto &stream = streams[nullptr];
        return stream ? stream : stream = start_stream();
    }
    if (handle == CU_STREAM_PER_THREAD) {
        thread_local char key;
        auto &stream = streams[reinterpret_cast<CUstream>(&key)];
        return stream ? stream : stream = start_stream();
    }
    auto found = streams.find(handle);
    if (found == streams.end()) fail("%p is not a stream", static_cast<void *>(handle));
    return found->second;
}

Mark end_of(const std::shared_ptr<Stream> &stream) { return {stream, stream->submitted}; }

void push(Stream &stream, Work work) {
    stream.queue.push_back(std::move(work));
    stream.submitted++;
    stream.changed.notify_all();
}

void push_wait(Stream &stream, const Mark &mark) {
    if (!mark.is_reached()) push(stream, [mark] { mark.wait(); });
}

// The default stream and the blocking streams wait for each other.
Mark order_with_default(CUstream handle) {
    auto &stream = find(handle);
    if (stream->blocking)
        for (auto &[other_handle, other] : streams)
            if (other->blocking && is_default(other_handle) != is_default(handle))
                push_wait(*stream, end_of(other));
    return end_of(stream);
}

using Clock = std::chrono::steady_clock;

} // namespace

void enqueue(CUstream handle, Work work) {
    std::lock_guard guard(lock);
    Stream &stream = *find(handle);
    if (stream.capture) return stream.capture->steps.push_back(std::move(work));
    order_with_default(handle);
    push(stream, std::move(work));
}

int device_of(CUstream handle) {
    if (is_default(handle) || handle == CU_STREAM_PER_THREAD) return current_device();
    std::lock_guard guard(lock);
    return find(handle)->device;
}

bool is_capturing(CUstream handle) {
    std::lock_guard guard(lock);
    return find(handle)->capture != nullptr;
}

void synchronize_all_streams() {
    std::unique_lock guard(lock);
    std::list<Mark> marks = destroyed;
    for (auto &entry : streams) marks.push_back(end_of(entry.second));
    guard.unlock();
    for (const Mark &mark : marks) mark.wait();
}

} // namespace emulator

using namespace emulator;

struct CUevent_st {
    Mark mark;
    std::shared_ptr<Clock::time_point> time;
    CUgraph capture = nullptr;
};

struct CUgraphExec_st {
    std::shared_ptr<const std::vector<Work>> steps;
};

CUresult cuStreamCreate(CUstream *handle, unsigned flags) {
    if (!has_context()) return CUDA_ERROR_INVALID_CONTEXT;
    std::lock_guard guard(lock);
    auto stream = start_stream();
    stream->blocking = !(flags & CU_STREAM_NON_BLOCKING);
    *handle = reinterpret_cast<CUstream>(stream.get());
    streams[*handle] = stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream *handle, unsigned flags, int) {
    return cuStreamCreate(handle, flags);
}

CUresult cuStreamDestroy(CUstream handle) {
    std::lock_guard guard(lock);
    find(handle)->closed = true;
    find(handle)->changed.notify_all();
    destroyed.push_back(end_of(find(handle)));
    destroyed.remove_if([](const Mark &mark) { return mark.is_reached(); });
    streams.erase(handle);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle) {
    if (has_shut_down) return CUDA_ERROR_DEINITIALIZED;
    std::unique_lock guard(lock);
    if (CUgraph capture = find(handle)->capture) {
        capture->invalidated = true;
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    Mark mark = order_with_default(handle);
    guard.unlock();
    mark.wait();
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream handle) {
    if (has_shut_down) return CUDA_ERROR_DEINITIALIZED;
    std::lock_guard guard(lock);
    return end_of(find(handle)).is_reached() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

// Says whether there was any.
static bool invalidate_captures() {
    std::lock_guard guard(lock);
    bool found = false;
    for (const auto &entry : streams)
        if (CUgraph capture = entry.second->capture) found = capture->invalidated = true;
    return found;
}

CUresult cuCtxSynchronize() {
    if (has_shut_down) return CUDA_ERROR_DEINITIALIZED;
    if (!has_context()) return CUDA_ERROR_INVALID_CONTEXT;
    if (invalidate_captures()) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    synchronize_all_streams();
    return CUDA_SUCCESS;
}

// ---- Events ----

CUresult cuEventCreate(CUevent *event, unsigned) {
    return has_context() ? give(event, new CUevent_st) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuEventDestroy(CUevent event) {
    delete event;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
    auto time = std::make_shared<Clock::time_point>();
    enqueue(handle, [time] { *time = Clock::now(); });
    std::lock_guard guard(lock);
    *event = {end_of(find(handle)), time, find(handle)->capture};
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
    std::lock_guard guard(lock);
    return event->mark.is_reached() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event) {
    if (has_shut_down) return CUDA_ERROR_DEINITIALIZED;
    std::unique_lock guard(lock);
    Mark mark = event->mark;
    guard.unlock();
    mark.wait();
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent end) {
    if (!start->time || !end->time) return CUDA_ERROR_INVALID_HANDLE;
    if (cuEventQuery(start) || cuEventQuery(end)) return CUDA_ERROR_NOT_READY;
    return give(ms, std::chrono::duration<float, std::milli>(*end->time - *start->time).count());
}

// Waiting for a captured event brings the stream into that capture.
CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned) {
    std::lock_guard guard(lock);
    Stream &stream = *find(handle);
    if (event->capture)
        stream.capture = event->capture;
    else if (stream.capture && event->time)
        return CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
    else
        push_wait(stream, event->mark);
    return CUDA_SUCCESS;
}

// ---- Graphs ----

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode) {
    std::lock_guard guard(lock);
    if (is_default(handle) || find(handle)->capture) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    return give(&find(handle)->capture, new CUgraph_st);
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
    std::lock_guard guard(lock);
    *graph = find(handle)->capture;
    if (!*graph) return CUDA_ERROR_ILLEGAL_STATE;
    for (auto &entry : streams)
        if (entry.second->capture == *graph) entry.second->capture = nullptr;
    return (*graph)->invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status) {
    return give(status, is_capturing(handle) ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                             : CU_STREAM_CAPTURE_STATUS_NONE);
}

extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream handle, CUstreamCaptureStatus *status,
                                              cuuint64_t *id, CUgraph *, const CUgraphNode **,
                                              size_t *) {
    cuStreamIsCapturing(handle, status);
    std::lock_guard guard(lock);
    CUgraph capture = find(handle)->capture;
    return capture ? give(id, capture->id) : CUDA_SUCCESS;
}

CUresult cuStreamGetId(CUstream handle, unsigned long long *id) {
    std::lock_guard guard(lock);
    if (find(handle)->capture) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    return give(id, find(handle)->id);
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    thread_local CUstreamCaptureMode own = CU_STREAM_CAPTURE_MODE_GLOBAL;
    std::swap(*mode, own);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiate(CUgraphExec *exec, CUgraph graph, unsigned long long) {
    return give(exec, new CUgraphExec_st{std::make_shared<std::vector<Work>>(graph->steps)});
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream handle) {
    std::lock_guard guard(driver_lock);
    enqueue(handle, [steps = exec->steps] {
        for (const Work &step : *steps) step();
    });
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    delete graph;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
    delete exec;
    return CUDA_SUCCESS;
}
