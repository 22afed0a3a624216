// A program that writes what Linux shows of each imitated node into DIRECTORY/NAME, for HIPLAB_SYSFS.

#include "node.hpp"

#include <filesystem>
#include <fstream>

using std::to_string;
using std::filesystem::path;

constexpr int PCIE = 2, XGMI = 11, CPUS_IN_A_NUMA_NODE = 16;

static void write(const path &file, const std::string &text) {
  create_directories(file.parent_path());
  std::ofstream(file) << text << '\n';
}

static std::string properties(std::initializer_list<std::pair<const char *, size_t>> values) {
  std::string text;
  for (const auto &[name, value] : values)
    text += (text.empty() ? "" : "\n") + std::string(name) + " " + to_string(value);
  return text;
}

// A card has a switch of its own between the slot and the GPU. Partitions but the first have no entry.
static void write_pci_device(const path &root, const Node &node, const Gpu &gpu) {
  path place = "devices/pciffff:00";
  for (int bridges = gpu.is_integrated ? 1 : 3, before = bridges; before >= 0; before--) {
    place /= pci_address(gpu.bus - before, 0);
    write(root / place / "vendor", before == bridges ? "0x1022" : "0x1002");
    write(root / place / "current_link_width", "16");
    write(root / place / "max_link_width", "16");
  }
  write(root / place / "numa_node", to_string(gpu.numa_node));
  write(root / place / "power_dpm_force_performance_level", "auto");
  if (!node.compute_partition.empty()) {
    write(root / place / "current_compute_partition", node.compute_partition);
    write(root / place / "current_memory_partition", "NPS1");
  }
  create_directories(root / "bus/pci/devices");
  create_directory_symlink("../../.." / place, root / "bus/pci/devices" / place.filename());
}

// The line rate that the driver states. It states none for GPUs without a direct link, nor for a partition's
// links to other GPUs.
static double stated_rate(const Node &node, const Gpu &from, const Gpu &to) {
  const Link *link = link_between(node, from, to);
  return from.bus == to.bus ? 819.2 : link && node.compute_partition != "CPX" ? link->line_rate : 0;
}

// KFD numbers the NUMA nodes first, and then the GPUs.
static void write_kfd_node(const path &nodes, const Node &node, size_t numa_nodes, size_t index) {
  const Gpu &gpu = node.gpus[index];
  const path own = nodes / to_string(numa_nodes + index);
  write(own / "gpu_id", to_string(1000 + index));
  write(own / "properties", properties({{"simd_count", 4 * gpu.compute_units},
                                        {"location_id", gpu.bus << 8 | gpu.function},
                                        {"domain", 0xffff}}));
  write(own / "caches/0/properties", properties({{"level", 2}, {"size", gpu.l2_cache >> 10}}));
  if (gpu.l3_cache)
    write(own / "caches/1/properties", properties({{"level", 3}, {"size", gpu.l3_cache >> 10}}));
  int links = 0;
  const auto add_link = [&](int type, size_t to, double line_rate) {
    write(own / "io_links" / to_string(links++) / "properties",
          properties({{"type", type}, {"node_to", to}, {"max_bandwidth", line_rate * 1000}}));
  };
  add_link(PCIE, gpu.numa_node, node.host_link.line_rate);
  for (size_t other = 0; other < node.gpus.size() && !node.links.empty(); other++)
    if (other != index)
      add_link(XGMI, numa_nodes + other, stated_rate(node, gpu, node.gpus[other]));
}

static void write_tree(const path &root, const Node &node) {
  const path nodes = root / "class/kfd/kfd/topology/nodes", numa = root / "devices/system/node";
  const int numa_nodes = node.gpus.back().numa_node + 1;
  for (const char *list : {"has_cpu", "has_memory"})
    write(numa / list, "0-" + to_string(numa_nodes - 1));
  for (int number = 0; number < numa_nodes; number++) {
    const int first = number * CPUS_IN_A_NUMA_NODE;
    write(numa / ("node" + to_string(number)) / "cpulist",
          to_string(first) + "-" + to_string(first + CPUS_IN_A_NUMA_NODE - 1));
    write(nodes / to_string(number) / "properties", properties({{"simd_count", 0}}));
  }
  write(root / "module/amdgpu/version", "stand-in");
  for (size_t index = 0; index < node.gpus.size(); index++) {
    if (node.gpus[index].function == 0)
      write_pci_device(root, node, node.gpus[index]);
    write_kfd_node(nodes, node, numa_nodes, index);
  }
}

int main(int, char **arguments) {
  for (const auto &[name, node] : all_nodes())
    write_tree(path(arguments[1]) / name, node);
}
