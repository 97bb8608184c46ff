#include "jit/overlaps.hpp"

#include <set>

#include "jit/latest_method_map.hpp"

namespace memwalk::jit {
namespace {

// Code that ended as it was loaded never ran.
std::vector<MethodNumber> methodsThatLived(const Timeline& timeline, pid_t pid) {
  std::vector<MethodNumber> numbers;
  for (MethodNumber number = 0; number < timeline.methods().size(); ++number) {
    const Method& method = timeline.methods()[number];
    if (method.pid == pid && method.loaded < method.unloaded) numbers.push_back(number);
  }
  return numbers;
}

}  // namespace

// Cutting as late as possible gives the fewest: any part of a sound epoch is sound.
std::vector<Epoch> cutEpochs(const Timeline& timeline, pid_t pid) {
  const std::span<const Method> methods = timeline.methods();
  const std::vector<MethodNumber> byLoad = methodsThatLived(timeline, pid);
  std::vector<MethodNumber> byEnd = byLoad;
  std::stable_sort(byEnd.begin(), byEnd.end(), [&](MethodNumber a, MethodNumber b) {
    return methods[a].unloaded < methods[b].unloaded;
  });

  std::vector<Epoch> epochs;
  LatestMethodMap listed;
  size_t dropped = 0;
  for (size_t loaded = 0; loaded < byLoad.size(); ++loaded) {
    const Method& method = methods[byLoad[loaded]];
    bool clashes = epochs.empty();
    listed.put(covered(method.range), byLoad[loaded],
               [&](MethodNumber old) { clashes = clashes || methods[old].name != method.name; });
    if (clashes) {
      for (; methods[byEnd[dropped]].unloaded <= method.loaded; ++dropped)
        listed.erase(covered(methods[byEnd[dropped]].range), byEnd[dropped]);
      if (!epochs.empty()) epochs.back().until = method.loaded;
      epochs.push_back({method.loaded, kNever, loaded - dropped});
    }
    ++epochs.back().methods;
  }
  return epochs;
}

void forEachEpoch(const Timeline& timeline, pid_t pid, std::span<const Epoch> epochs,
                  const std::function<void(std::span<const MethodNumber>)>& visit) {
  const std::span<const Method> methods = timeline.methods();
  const std::vector<MethodNumber> byLoad = methodsThatLived(timeline, pid);
  auto next = byLoad.begin();
  std::vector<MethodNumber> alive;
  for (const Epoch& epoch : epochs) {
    std::erase_if(alive, [&](MethodNumber old) { return methods[old].unloaded <= epoch.from; });
    for (; next != byLoad.end() && methods[*next].loaded < epoch.until; ++next)
      alive.push_back(*next);
    visit(alive);
  }
}

std::vector<Ambiguity> findAmbiguities(const Timeline& timeline) {
  struct Edge {
    Address address;
    int change;
    std::string_view name;
    auto operator<=>(const Edge&) const = default;
  };
  std::vector<Edge> edges;
  for (const Method& method : timeline.methods()) {
    edges.push_back({method.range.start, 1, method.name});
    edges.push_back({covered(method.range).end, -1, method.name});
  }
  std::sort(edges.begin(), edges.end());

  std::vector<Ambiguity> found;
  std::map<std::string_view, int> here;
  std::set<std::string_view> names;  // of the ambiguity that is open
  for (const auto& [address, change, name] : edges) {
    if ((here[name] += change) == 0) here.erase(name);
    if (here.size() > 1 && names.empty()) {
      found.push_back({{address, address}});
      for (const auto& entry : here) names.insert(entry.first);
    } else if (here.size() > 1) {
      names.insert(name);
    } else if (!names.empty()) {
      found.back().range.end = address;
      found.back().names.assign(names.begin(), names.end());
      names.clear();
    }
  }
  return found;
}

}  // namespace memwalk::jit
