// The virtual clock: how long data takes over the node's links, each of which carries only so much.
#pragma once

#include <map>

// Bytes, by the device that they leave and the one that they reach. Either may be HOST.
using Flows = std::map<std::pair<int, int>, double>;

enum Mover { KERNEL_MOVES, ENGINE_MOVES };

// When the latest wait ended. No work that is queued afterwards starts earlier.
extern double latest_wait;

// Whether one device can be given access to the other.
bool linked(int a, int b);
// The time of `flows` in nanoseconds, if they start together and have the links to themselves.
double time_alone(const Flows &flows, Mover mover);
// When `flows` end that begin at `start` and take at least `least`. They wait for earlier ones on their
// links.
double end_of_transfer(double start, const Flows &flows, Mover mover, double least = 0);
