#include "links.hpp"

#include "machine.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>

double latest_wait = 0;

constexpr double LATENCY = 2000;
// The rate of a copy between devices that have no access to each other, which passes through the host.
constexpr double STAGED_RATE = 20;

static std::string end_name(int end) { return end == HOST ? "h" : std::to_string(end); }

bool linked(int a, int b) {
  static const std::string cut = setting("STANDIN_NO_LINK");
  return !node().links.empty() && cut != end_name(std::min(a, b)) + "-" + end_name(std::max(a, b));
}

char built_slow[] = "BUILT_SLOW=..........";

// The link that is slow, as FROM-TO:F, or an empty string.
static std::string slow_link() {
  std::string built = strchr(built_slow, '=') + 1;
  std::ifstream(setting("HIP_STANDIN_SLOW_FILE")) >> built;
  const std::string link =
      setting("STANDIN_SLOW", setting("HIP_STANDIN_SLOW", built[0] == '.' ? "" : built.c_str()));
  if (link.empty() || !*setting("STANDIN_SLOW_IN"))
    return link;
  return earlier_processes() * 2 % 5 < atoi(setting("STANDIN_SLOW_IN")) ? link : "";
}

static double slowdown(int from, int to) {
  static const std::string slow = slow_link(), link = slow.substr(0, slow.find(':'));
  if (slow.empty())
    return 1;
  const std::string source = end_name(from), destination = end_name(to);
  const bool between_devices = from != to && from != HOST && to != HOST;
  const bool is_slow = link == source + "-" + destination ||
                       (between_devices && (link == "*-" + destination || link == source + "-*"));
  return is_slow ? atof(slow.c_str() + link.size() + 1) : 1;
}

// One way of a link, by the buses at its ends. Within a GPU, it is the source's own memory.
using Way = std::pair<int, int>;

struct Hop {
  Way way;
  double rate;
};

static double rate_of(const Link &link, Mover mover) {
  return mover == KERNEL_MOVES ? link.kernel_rate : link.engine_rate;
}

// A route with the fewest hops, found breadth first.
static std::vector<Hop> shortest_route(const Gpu &from, const Gpu &to, Mover mover) {
  std::vector<std::pair<const Gpu *, std::vector<Hop>>> reached = {{&from, {}}};
  for (size_t next = 0;; next++) {
    const auto [at, hops] = reached.at(next);
    if (at->bus == to.bus)
      return hops;
    for (const Gpu &neighbour : node().gpus)
      if (const Link *link = link_between(node(), *at, neighbour); link && neighbour.function == 0) {
        reached.emplace_back(&neighbour, hops);
        reached.back().second.push_back({{at->bus, neighbour.bus}, rate_of(*link, mover)});
      }
  }
}

static std::vector<Hop> route(int from, int to, Mover mover) {
  const Way way = {from == HOST ? HOST : gpu(from).bus, to == HOST ? HOST : gpu(to).bus};
  if (from == HOST || to == HOST)
    return {{way, rate_of(node().host_link, mover)}};
  if (way.first == way.second)
    return {{{way.first + gpu(from).function, way.first + gpu(from).function}, gpu(from).copy_rate}};
  return linked(from, to) ? shortest_route(gpu(from), gpu(to), mover) : std::vector<Hop>{{way, STAGED_RATE}};
}

// How long `flows` keep each way busy.
static std::map<Way, double> loads(const Flows &flows, Mover mover) {
  static std::map<std::tuple<int, int, Mover>, std::vector<Hop>> routes;
  std::map<Way, double> busy;
  for (const auto &[ends, bytes] : flows) {
    const auto [from, to] = ends;
    std::vector<Hop> &hops = routes[{from, to, mover}];
    if (hops.empty())
      hops = route(from, to, mover);
    for (const Hop &hop : hops)
      busy[hop.way] += bytes / hop.rate * slowdown(from, to);
  }
  return busy;
}

double time_alone(const Flows &flows, Mover mover) {
  double longest = 0;
  for (const auto &[way, time] : loads(flows, mover))
    longest = std::max(longest, time);
  return longest;
}

// The end of each time in which a way is taken, by its start. Work is not run in the order of its times.
static std::map<Way, std::map<double, double>> bookings;

// Takes the first `needed` nanoseconds from `start` on that are free, and gives the end of the last.
static double book(std::map<double, double> &taken, double start, double needed) {
  auto next = taken.upper_bound(start);
  if (next != taken.begin() && std::prev(next)->second >= start)
    --next;
  double first = start, end = start + needed;
  for (; next != taken.end() && next->first <= end; next = taken.erase(next)) {
    first = std::min(first, next->first);
    end += next->second - std::max(next->first, start);
  }
  return taken[first] = end;
}

double end_of_transfer(double start, const Flows &flows, Mover mover, double least) {
  double end = start + least, latency = 0;
  for (const auto &[way, time] : loads(flows, mover)) {
    std::map<double, double> &taken = bookings[way];
    while (!taken.empty() && taken.begin()->second < latest_wait)
      taken.erase(taken.begin());
    end = std::max(end, time > 0 ? book(taken, start, time) : start);
  }
  for (const auto &[ends, bytes] : flows)
    latency = std::max(latency, LATENCY * slowdown(ends.first, ends.second));
  return end + latency;
}
