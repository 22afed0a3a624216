// The nodes that the stand-in imitates: their GPUs, their links and their collective library.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

struct Gpu {
  std::string name, architecture;
  int compute_units;
  size_t memory, l2_cache, l3_cache;
  // The rate of a copy within the GPU. Like every rate here, it is in GB/s.
  double copy_rate;
  bool is_integrated = false;
  // The partitions of a GPU have one bus, and a function each.
  int bus = 0, function = 0;
  int numa_node = 0;
};

// One way of a link. The rates that are reached are rounded from published ones.
struct Link {
  // The rate that the driver states, and the rates that kernels and copy engines reach.
  double line_rate, kernel_rate, engine_rate;
};

struct Node {
  std::vector<Gpu> gpus;
  // The link between two buses, the lower first. Data between other GPUs passes through those in between.
  std::map<std::pair<int, int>, Link> links;
  Link host_link;
  // The partition mode, which is empty where GPUs cannot be partitioned.
  std::string compute_partition = "";
  // Whether its library refuses ranks that share a GPU, and wants the settings that RCCL wants.
  bool has_a_strict_library = true;
  // The real library takes about ten times as long.
  int milliseconds_to_connect_a_rank = 50;
};

// All the nodes, by name.
const std::map<std::string, Node> &all_nodes();
// The link that joins two GPUs directly, or null.
const Link *link_between(const Node &node, const Gpu &one, const Gpu &other);
// A PCI address in a domain that no real machine has.
std::string pci_address(int bus, int function);
