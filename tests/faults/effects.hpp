// Making a call through the layer: what each effect does to it.
#pragma once

#include "rules.hpp"

#include <chrono>
#include <cstring>
#include <dlfcn.h>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#ifdef HIPLAB_NVIDIA
#define RUNTIME(name) cuda##name
#else
#define RUNTIME(name) hip##name
#endif
#define TEXT(name) #name

// Calls the function of the library beneath. All of them take integers and pointers, and return a code.
#define BENEATH(name, ...)                                                                                   \
  [](auto... arguments) {                                                                                    \
    static const auto function = (int (*)(decltype(arguments)...))dlsym(RTLD_NEXT, TEXT(name));              \
    return function(arguments...);                                                                           \
  }(__VA_ARGS__)

inline std::deque<Rule> rules = read_rules();
inline std::recursive_mutex the_lock;
inline thread_local int current_device = 0;
// While a graph is captured, no effect may touch another stream, or wait.
inline std::atomic<int> captures = 0;

// What the effects need on each device.
struct Tools {
  void *side_stream = nullptr, *previous = nullptr, *holding = nullptr;
  bool holds_kernels = false;

  Tools() {
    BENEATH(RUNTIME(StreamCreateWithFlags), &side_stream, 1u);
    BENEATH(RUNTIME(EventCreateWithFlags), &previous, 2u);
    BENEATH(RUNTIME(EventCreateWithFlags), &holding, 2u);
  }
};

inline Tools &tools() {
  static std::map<int, Tools> by_device;
  return by_device[current_device];
}

inline std::atomic<bool> some_device_holds_kernels = false;

// A stream of another device than the current one is left alone.
inline void hold_kernels_behind(void *stream) {
  const std::lock_guard held(the_lock);
  if (BENEATH(RUNTIME(EventRecord), tools().holding, stream) == 0)
    some_device_holds_kernels = tools().holds_kernels = true;
  else
    BENEATH(RUNTIME(GetLastError));
}

inline void wait_if_kernels_are_held(void *stream) {
  if (!some_device_holds_kernels || captures)
    return;
  const std::lock_guard held(the_lock);
  if (std::exchange(tools().holds_kernels, false))
    BENEATH(RUNTIME(StreamWaitEvent), stream, tools().holding, 0u);
}

// The library queues a group's work only at its end, so what follows a call has to wait until then.
inline thread_local int group_depth = 0;
inline thread_local std::vector<std::pair<Effect, void *>> due_after_the_group;

inline void follow_up(Effect effect, void *stream) {
  if (group_depth > 0)
    due_after_the_group.emplace_back(effect, stream);
  else if (effect == Effect::block)
    BENEATH(RUNTIME(StreamSynchronize), stream);
  else
    hold_kernels_behind(stream);
}

inline void take_longer(uint64_t nanoseconds) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::nanoseconds(nanoseconds);
  if (nanoseconds >= 1000000)
    std::this_thread::sleep_until(end);
  while (std::chrono::steady_clock::now() < end) {
  }
}

// The first call that `stretch` has struck since the thread last waited, and its percentage.
inline thread_local std::optional<std::pair<std::chrono::steady_clock::time_point, uint64_t>> stretched_call;

inline void finish_stretched_wait() {
  if (const auto call = std::exchange(stretched_call, std::nullopt)) {
    const auto now = std::chrono::steady_clock::now();
    const auto end = now + (now - call->first) * int64_t(call->second) / 100;
    while (std::chrono::steady_clock::now() < end) {
    }
  }
}

inline void keep_a_cpu_busy() {
  static std::once_flag started;
  std::call_once(started, [] {
    std::thread([] {
      while (true)
        take_longer(999999);
    }).detach();
  });
}

struct Call {
  Traits traits;
  uint64_t bytes = 0;
  void *stream = nullptr, *destination = nullptr;
};

// `make` makes the call on the stream that it is given. Each rule from `first` on may change it.
template <typename Make> int through_rules(const Call &call, const Make &make, size_t first = 0) {
  while (first < rules.size() && !rules[first].strikes(call.traits, call.bytes))
    first++;
  if (first == rules.size())
    return make(call.stream);
  const uint64_t amount = rules[first].amount;
  const Effect effect = rules[first].effect;
  const auto rest = [&] { return through_rules(call, make, first + 1); };
  if (captures && effect != Effect::delay && effect != Effect::repeat && effect != Effect::leak)
    return rest();

  switch (effect) {
  case Effect::delay:
    take_longer(amount);
    return rest();
  case Effect::stretch:
    if (!stretched_call)
      stretched_call = {std::chrono::steady_clock::now(), amount};
    return rest();
  case Effect::repeat:
    for (uint64_t more = 0; more < amount; more++)
      make(call.stream);
    return rest();
  case Effect::leak: {
    static std::atomic<void *> lost;
    lost = memset(new char[amount], 1, amount);
    return rest();
  }
  case Effect::leak_device: {
    void *lost = nullptr;
    BENEATH(RUNTIME(Malloc), &lost, amount);
    return rest();
  }
  case Effect::spin:
    keep_a_cpu_busy();
    return rest();
  case Effect::block:
  case Effect::hold_kernels: {
    const int code = rest();
    follow_up(effect, call.stream);
    return code;
  }
  case Effect::serialise: {
    const std::lock_guard held(the_lock);
    BENEATH(RUNTIME(StreamWaitEvent), call.stream, tools().previous, 0u);
    const int code = rest();
    BENEATH(RUNTIME(EventRecord), tools().previous, call.stream);
    return code;
  }
  case Effect::overtake: {
    const std::lock_guard held(the_lock);
    const int code = make(tools().side_stream);
    BENEATH(RUNTIME(StreamSynchronize), tools().side_stream);
    return code;
  }
  case Effect::corrupt: {
    const int code = rest();
    BENEATH(RUNTIME(MemsetAsync), call.destination, 0x5a, std::min(amount, call.bytes), call.stream);
    return code;
  }
  case Effect::drop:
    return 0;
  case Effect::alias:
    return make(call.destination);
  }
  return rest();
}
