// The stand-in's libamdhip64: devices, memory, copies, streams and events.

#include "links.hpp"
#include "machine.hpp"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <set>
#include <utility>

static bool exists(int device) { return 0 <= device && device < device_count(); }

// Copies what an earlier process copied, once there has been one.
static void copy_stale(char *to, const char *from, size_t bytes) {
  const std::string path = std::string(setting("STANDIN_STATE")) + "/stale";
  static const bool is_later = std::ifstream(path).good();
  if (is_later) {
    std::ifstream(path).read(to, bytes);
  } else {
    std::ofstream(path).write(from, bytes);
    memcpy(to, from, bytes);
  }
}

static void move(char *to, const char *from, size_t bytes) {
  // A passing fault: a process's first and last copies are right.
  static int copies = 0;
  if (injected("passing", bytes) && ++copies / 50 == 2)
    memcpy(to, from, bytes), to[100] ^= 1;
  else if (injected("stale", bytes))
    copy_stale(to, from, bytes);
  else if (injected("shifted", bytes))
    memcpy(to, from + 256, bytes - 256), memcpy(to + bytes - 256, from, 256);
  else if (!injected("nothing", bytes) && !(uintptr_t(to) % 2 && injected("odd_address", bytes)))
    memcpy(to, from, bytes - injected("short", bytes) + injected("overrun", bytes));
}

static double end_of_copy(double start, int from, int to, double bytes) {
  return end_of_transfer(start, {{{from, to}, bytes}}, ENGINE_MOVES);
}

static Code copy(void *to, int destination, const void *from, int source, size_t bytes, void *handle,
                 bool waits) {
  Stream *stream = stream_of(handle);
  if (!stream)
    return reject(INVALID_HANDLE, "a copy on a stream that does not exist");
  const auto is_valid = [=] { return lies_on(destination, to, bytes) && lies_on(source, from, bytes); };
  if (!is_valid())
    return reject(INVALID_VALUE, "a copy's buffer is freed, too short, or not where the call says");
  const bool is_pageable = !allocation_of(to) || !allocation_of(from);
  if (stream->capture && (waits || is_pageable))
    return reject(CAPTURE_UNSUPPORTED, "a copy that waits cannot be captured");
  if (const Code fault = general_fault(bytes))
    return fault;
  const Queued work = enqueue(stream, [=](double &time) {
    if (is_valid())
      move((char *)to, (const char *)from, bytes);
    else
      sticky_error = reject(ILLEGAL_ADDRESS, "a buffer was freed before its copy ran");
    time = end_of_copy(time, source, destination, bytes);
    return true;
  });
  return waits || is_pageable ? wait_for(work) : SUCCESS;
}

static int place(const void *address, bool on_device) {
  const Allocation *found = allocation_of(address);
  return !on_device ? HOST : found && found->device != HOST ? found->device : current_device;
}

struct Range {
  const void *start;
  size_t bytes;
  int device;
};

// Queues `work`, which moves `bytes` from one range to the other.
static Code write_range(Range to, Range from, size_t bytes, void *handle, std::function<void()> work) {
  Stream *stream = stream_of(handle);
  const auto is_valid = [=] {
    return lies_on(to.device, to.start, to.bytes) && lies_on(from.device, from.start, from.bytes);
  };
  if (!stream || !is_valid())
    return reject(INVALID_VALUE,
                  "no such stream, or a buffer is freed, too short or not where the call says");
  enqueue(stream, [=](double &time) {
    if (is_valid())
      work();
    else
      sticky_error = reject(ILLEGAL_ADDRESS, "a buffer was freed before its work ran");
    time = end_of_copy(time, from.device, to.device, bytes);
    return true;
  });
  return SUCCESS;
}

// `kind` has a bit for each end that is device memory, unless it is the one that uses no compute unit.
static Code copy_by_kind(void *to, const void *from, size_t bytes, int kind, void *stream, bool waits) {
  kind = kind == 1024 ? 3 : kind;
  return copy(to, place(to, kind & 1), from, place(from, kind & 2), bytes, stream, waits);
}

struct Event {
  int device;
  bool timed;
  Queued mark = nullptr;
};

static std::set<Event *> events;

// HIP has crashed on the legacy stream anywhere but in a copy.
// Nor can anything wait for a stream that is being captured.
static Stream *waitable(void *handle) {
  Stream *stream = uintptr_t(handle) == 1 ? nullptr : stream_of(handle);
  return stream && !stream->capture ? stream : nullptr;
}

static bool no_work(double &) { return true; }

extern "C" {

// hiplab marks the recordings of a library that has this symbol.
void hiplabStandIn() {}

const char *hipGetErrorString(int) { return "the stand-in refused"; }
int hipGetLastError() { return SUCCESS; }
int hipRuntimeGetVersion(int *version) { return *version = 70000000, SUCCESS; }
int hipDriverGetVersion(int *version) { return hipRuntimeGetVersion(version); }
int hipGetDeviceCount(int *count) { return (*count = device_count()) ? SUCCESS : NO_DEVICE; }
int hipSetDevice(int device) { return exists(device) ? (current_device = device, SUCCESS) : INVALID_DEVICE; }

int hipGetDevicePropertiesR0600(char *properties, int device) {
  if (!exists(device))
    return INVALID_DEVICE;
  memset(properties, 0, 1472);
  strcpy(properties, gpu(device).name.c_str());
  snprintf(properties + 256, 16, "n%sb%d", setting("STANDIN_NODE"), gpu(device).bus);
  memcpy(properties + 288, &gpu(device).memory, sizeof(size_t));
  strcpy(properties + 1160, gpu(device).architecture.c_str());
  return SUCCESS;
}

int hipDeviceGetAttribute(int *value, int attribute, int device) {
  if (!exists(device))
    return INVALID_DEVICE;
  const std::map<int, int> known = {
      {16, gpu(device).is_integrated}, {19, gpu(device).l2_cache}, {63, gpu(device).compute_units}};
  return known.count(attribute) ? (*value = known.at(attribute), SUCCESS)
                                : reject(INVALID_VALUE, "that is not one of HIP's attributes");
}

int hipDeviceGetPCIBusId(char *text, int length, int device) {
  return snprintf(text, length, "%s", pci_address(gpu(device).bus, gpu(device).function).c_str()), SUCCESS;
}

int hipDeviceCanAccessPeer(int *can, int from, int to) {
  *can = from != to && linked(from, to);
  return exists(from) && exists(to) ? SUCCESS : INVALID_DEVICE;
}

int hipDeviceGetP2PAttribute(int *value, int, int from, int to) {
  return hipDeviceCanAccessPeer(value, from, to);
}

int hipExtGetLinkTypeAndHopCount(int from, int to, unsigned *type, unsigned *hops) {
  *type = linked(from, to) ? 4 : 2;
  *hops = 1;
  return from == to ? INVALID_VALUE : SUCCESS;
}

int hipDeviceEnablePeerAccess(int peer, unsigned flags) {
  const Call call(the_lock);
  if (flags || peer == current_device || !exists(peer) || !linked(current_device, peer))
    return reject(INVALID_DEVICE, "peer access to itself, or without a link");
  bool &enabled = peer_access(current_device, peer);
  return enabled ? PEER_ALREADY_ENABLED : (enabled = true, SUCCESS);
}

int hipDeviceDisablePeerAccess(int peer) {
  const Call call(the_lock);
  bool &enabled = peer_access(current_device, peer);
  return enabled ? (enabled = false, SUCCESS) : PEER_NOT_ENABLED;
}

int hipMalloc(void **address, size_t bytes) {
  const Call call(the_lock);
  return allocate(address, bytes, current_device);
}

int hipHostMalloc(void **address, size_t bytes, unsigned flags) {
  const Call call(the_lock);
  const unsigned mapped_and_coherent = 0x40000002;
  return allocate(address, bytes, HOST, (flags & mapped_and_coherent) == mapped_and_coherent);
}

int hipHostFree(void *address) {
  const Call call(the_lock);
  return release(address, true);
}

int hipExtMallocWithFlags(void **address, size_t bytes, unsigned flags) {
  // As HIP 6.2 does. Later versions give ordinary memory.
  if (flags == 1 && node().links.empty() && !atoi(setting("HSA_FORCE_FINE_GRAIN_PCIE")))
    return OUT_OF_MEMORY;
  return flags == 1 || flags == 3 ? hipMalloc(address, bytes) : reject(INVALID_VALUE, "unknown flags");
}

// Managed memory stays on the host. Like device memory, it is freed by hipFree.
static std::set<void *> managed;

int hipMallocManaged(void **address, size_t bytes, unsigned flags) {
  const Call call(the_lock);
  const Code code = flags == 1 ? allocate(address, bytes, HOST) : INVALID_VALUE;
  if (code == SUCCESS)
    managed.insert(*address);
  return code;
}

int hipFree(void *address) {
  const Call call(the_lock);
  return release(address, managed.erase(address));
}

int hipMallocAsync(void **address, size_t bytes, void *) { return hipMalloc(address, bytes); }
int hipFreeAsync(void *address, void *) { return hipFree(address); }

int hipHostRegister(void *address, size_t bytes, unsigned) {
  const Call call(the_lock);
  return register_range(address, bytes);
}

int hipHostUnregister(void *address) {
  const Call call(the_lock);
  return unregister_range(address);
}

int hipMemGetInfo(size_t *available, size_t *total) {
  const Call call(the_lock);
  *total = gpu(current_device).memory;
  return *available = *total - std::min(*total, memory_in_use(current_device)), SUCCESS;
}

int hipMemsetAsync(void *to, int value, size_t bytes, void *stream) {
  const Call call(the_lock);
  const Range range{to, bytes, place(to, true)};
  return write_range(range, range, bytes, stream,
                     [=] { memset(to, value, bytes - injected("short", bytes)); });
}

int hipMemcpy2DAsync(char *to, size_t to_pitch, const char *from, size_t from_pitch, size_t width,
                     size_t rows, int kind, void *stream) {
  const Call call(the_lock);
  if (width > to_pitch || width > from_pitch)
    return reject(INVALID_VALUE, "the rows of a copy overlap");
  const Range destination{to, to_pitch * (rows - 1) + width, place(to, kind & 1)};
  const Range source{from, from_pitch * (rows - 1) + width, place(from, kind & 2)};
  return write_range(destination, source, width * rows, stream, [=] {
    for (size_t row = 0; row < rows; row++)
      move(to + row * to_pitch, from + row * from_pitch, width);
  });
}

int hipMemcpyBatchAsync(void **to, void **from, const size_t *bytes, size_t count, void *attributes, size_t *,
                        size_t kinds, size_t *failed, void *stream) {
  const Call call(the_lock);
  if (attributes || kinds || !failed)
    return reject(INVALID_VALUE, "a batch takes no attributes, and needs a place for the index that failed");
  const auto device = [](const void *at) { return allocation_of(at) ? allocation_of(at)->device : HOST; };
  for (size_t at = 0; at < count; at++)
    if (const Code code = copy(to[at], device(to[at]), from[at], device(from[at]), bytes[at], stream, false))
      return *failed = at, code;
  return SUCCESS;
}

int hipMemcpy(void *to, const void *from, size_t bytes, int kind) {
  const Call call(the_lock);
  return copy_by_kind(to, from, bytes, kind, nullptr, true);
}

int hipMemcpyAsync(void *to, const void *from, size_t bytes, int kind, void *stream) {
  const Call call(the_lock);
  return copy_by_kind(to, from, bytes, kind, stream, false);
}

int hipMemcpyPeerAsync(void *to, int destination, const void *from, int source, size_t bytes, void *stream) {
  const Call call(the_lock);
  if (const Stream *found = stream_of(stream); found && found->capture)
    return reject(CAPTURE_UNSUPPORTED, "HIP 6.3 would run a peer copy at once instead of capturing it");
  return copy(to, destination, from, source, bytes, stream, false);
}

int hipStreamCreateWithFlags(void **stream, unsigned flags) {
  const Call call(the_lock);
  *stream = create_stream(flags == 0);
  return flags <= 1 ? SUCCESS : INVALID_VALUE;
}

int hipStreamDestroy(void *handle) {
  const Call call(the_lock);
  Stream *stream = uintptr_t(handle) > 2 ? stream_of(handle) : nullptr;
  return stream ? (destroy_stream(stream), SUCCESS) : reject(INVALID_HANDLE, "no such stream to destroy");
}

int hipStreamSynchronize(void *handle) {
  const Call call(the_lock);
  Stream *stream = waitable(handle);
  return stream ? wait_for(enqueue(stream, no_work)) : reject(INVALID_HANDLE, "no such stream to wait for");
}

int hipDeviceSynchronize() {
  const Call call(the_lock);
  return wait_for_device(current_device);
}

int hipStreamBeginCapture(void *handle, int mode) {
  const Call call(the_lock);
  Stream *stream = handle ? waitable(handle) : nullptr;
  if (!stream || mode < 0 || mode > 2)
    return reject(CAPTURE_UNSUPPORTED, "this stream cannot be captured, or already is");
  return stream->capture = new Graph, SUCCESS;
}

int hipStreamEndCapture(void *handle, Graph **graph) {
  const Call call(the_lock);
  Stream *stream = stream_of(handle);
  if (!stream || !stream->capture)
    return reject(INVALID_HANDLE, "this stream is not being captured");
  return *graph = std::exchange(stream->capture, nullptr), SUCCESS;
}

int hipGraphInstantiateWithFlags(Graph **ready, const Graph *graph, unsigned long long) {
  return *ready = new Graph(*graph), SUCCESS;
}

int hipGraphDestroy(Graph *graph) { return delete graph, SUCCESS; }
int hipGraphExecDestroy(Graph *ready) { return delete ready, SUCCESS; }

int hipGraphLaunch(const Graph *ready, void *handle) {
  const Call call(the_lock);
  Stream *stream = waitable(handle);
  if (!stream)
    return reject(INVALID_HANDLE, "no such stream to launch a graph on");
  if (!injected("empty_graph", 1))
    for (const auto &step : *ready)
      let_others_pull(enqueue(stream, step));
  return SUCCESS;
}

int hipEventCreateWithFlags(Event **event, unsigned flags) {
  const Call call(the_lock);
  events.insert(*event = new Event{current_device, !(flags & 2)});
  return SUCCESS;
}

int hipEventDestroy(Event *event) {
  const Call call(the_lock);
  return events.erase(event) ? (delete event, SUCCESS) : reject(INVALID_HANDLE, "no such event to destroy");
}

int hipEventRecord(Event *event, void *handle) {
  const Call call(the_lock);
  Stream *stream = waitable(handle);
  if (!stream || !events.count(event) || stream->device != event->device)
    return reject(INVALID_HANDLE, "an event must be recorded on a stream of its own device");
  event->mark = enqueue(stream, no_work);
  return SUCCESS;
}

int hipStreamWaitEvent(void *handle, Event *event, unsigned flags) {
  const Call call(the_lock);
  Stream *stream = waitable(handle);
  if (!stream || !events.count(event) || flags)
    return reject(INVALID_HANDLE, "no such stream or event");
  enqueue(stream, no_work, event->mark);
  return SUCCESS;
}

int hipEventElapsedTime(float *milliseconds, Event *start, Event *stop) {
  const Call call(the_lock);
  const auto is_timed = [](Event *event) { return events.count(event) && event->timed && event->mark; };
  if (!is_timed(start) || !is_timed(stop) || start->device != stop->device)
    return reject(INVALID_HANDLE, "an interval needs two recorded, timed events of one device");
  if (!start->mark->done || !stop->mark->done)
    return NOT_READY;
  *milliseconds = (stop->mark->time - start->mark->time) / 1e6;
  return SUCCESS;
}
}
