// The faults that the layer is asked for, in HIPLAB_FAULTS.
//
// Rules are separated by semicolons, and their words by spaces. A rule applies to each call that has all of
// its traits, and has one effect:
//
//   upload async bytes=1024..4096 every=5000 delay=20000000
//
// `bytes` includes both ends, and may lack the second. `every` leaves all but each Nth such call alone.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <sstream>
#include <string>
#include <vector>

// What a call is, and then what it is like. The formatter would nest these ever deeper.
// clang-format off
#define TRAITS(X) \
  X(load_runtime) X(start) X(load_library) X(communicator) X(create_stream) X(create_event) X(allocate) \
  X(instantiate) X(graph) X(kernel) X(copy) X(set) X(group) X(all_reduce) X(alltoall) X(gather) X(send) \
  X(put) X(window) X(upload) X(download) X(host_link) X(peer) X(synchronous) X(async) X(rows) X(no_cu) \
  X(file) X(managed) X(unaligned) X(per_thread) X(after_uploads) X(after_kernel) X(first) X(out_of_place) \
  X(average)
// clang-format on

#define EFFECTS(X)                                                                                           \
  X(delay)        /* the call takes this many nanoseconds longer */                                          \
  X(stretch)      /* the next wait for a stream ends later, by this percentage of the time since the call */ \
  X(repeat)       /* its work is done this many more times */                                                \
  X(block)        /* it returns only when its stream is idle */                                              \
  X(leak)         /* this many bytes of host memory are lost */                                              \
  X(leak_device)  /* the same on the device */                                                               \
  X(spin)         /* from the first such call on, a thread keeps a CPU busy */                               \
  X(serialise)    /* it waits for the previous call of this effect, on whatever stream */                    \
  X(hold_kernels) /* the next kernel waits for it, on whatever stream */                                     \
  X(overtake)     /* it does not wait for the earlier work of its stream */                                  \
  X(drop)         /* it does nothing */                                                                      \
  X(corrupt)      /* this many bytes of its destination, on a device, are wrong */                           \
  X(alias)        /* the window covers the allocation's first window instead */

#define ENUMERATOR(name) name,
#define QUOTED(name) #name,

enum class Trait { TRAITS(ENUMERATOR) };
enum class Effect { EFFECTS(ENUMERATOR) };

using Traits = uint64_t;

constexpr Traits with(Trait trait, bool holds = true) { return Traits(holds) << int(trait); }

struct Rule {
  Traits traits = 0;
  uint64_t least = 0, most = UINT64_MAX, every = 1, amount = 0;
  Effect effect = Effect::delay;
  std::atomic<uint64_t> calls = 0;

  bool strikes(Traits call, uint64_t bytes) {
    return (call & traits) == traits && least <= bytes && bytes <= most && ++calls % every == 0;
  }
};

inline void read_word(Rule &rule, const std::string &word) {
  static const std::vector<std::string> traits = {TRAITS(QUOTED)}, effects = {EFFECTS(QUOTED)};
  const std::string name = word.substr(0, word.find('='));
  const char *value = word.c_str() + std::min(word.size(), name.size() + 1);
  char *rest = nullptr;
  const uint64_t number = strtoull(value, &rest, 10);
  const auto trait = std::ranges::find(traits, word), effect = std::ranges::find(effects, name);
  if (name == "bytes" && std::string(rest).starts_with("..")) {
    rule.least = number;
    rule.most = rest[2] ? strtoull(rest + 2, nullptr, 10) : UINT64_MAX;
  } else if (name == "every" && number > 0 && !*rest) {
    rule.every = number;
  } else if (trait != traits.end()) {
    rule.traits |= with(Trait(trait - traits.begin()));
  } else if (effect != effects.end() && !*rest) {
    rule.effect = Effect(effect - effects.begin());
    rule.amount = number;
  } else {
    fprintf(stderr, "HIPLAB_FAULTS: `%s` is not a word of tests/faults/rules.hpp\n", word.c_str());
    _Exit(2);
  }
}

inline std::deque<Rule> read_rules() {
  std::deque<Rule> rules;
  std::istringstream all(getenv("HIPLAB_FAULTS") ? getenv("HIPLAB_FAULTS") : "");
  for (std::string line; getline(all, line, ';');) {
    Rule &rule = rules.emplace_back();
    std::istringstream words(line);
    for (std::string word; words >> word;)
      read_word(rule, word);
  }
  return rules;
}
