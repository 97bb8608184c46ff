#include "allocators/registry.hpp"

#include <array>

#include "allocators/apr/apr.hpp"
#include "allocators/boehm/boehm.hpp"
#include "allocators/glibc/glibc.hpp"
#include "allocators/go/go.hpp"
#include "allocators/hotspot/hotspot.hpp"
#include "allocators/jemalloc/jemalloc.hpp"
#include "allocators/mimalloc/mimalloc.hpp"
#include "allocators/musl/musl.hpp"
#include "allocators/nginx/nginx.hpp"
#include "allocators/plugin/plugin_allocator.hpp"
#include "allocators/pool/pool.hpp"
#include "allocators/postgres/postgres.hpp"
#include "allocators/pymalloc/pymalloc.hpp"
#include "allocators/sgen/sgen.hpp"
#include "allocators/talloc/talloc.hpp"
#include "allocators/tcmalloc/tcmalloc.hpp"

namespace memwalk {
namespace {

// In the order of walking. glibc's reader searches the memory that no other allocator has claimed,
// so it comes after all of them, except the pools and region allocators, which may lie in its
// blocks.
constexpr std::array kAllocators = {
    hotspot::makeAllocator, go::makeAllocator,       sgen::makeAllocator,
    boehm::makeAllocator,   jemalloc::makeAllocator, mimalloc::makeAllocator,
    musl::makeAllocator,    pymalloc::makeAllocator, tcmalloc::makeAllocator,
    glibc::makeAllocator,   pool::makeAllocator,     postgres::makeAllocator,
    nginx::makeAllocator,   apr::makeAllocator,      talloc::makeAllocator,
};

}  // namespace

std::vector<std::unique_ptr<Allocator>> locateAllocators(const Program& program,
                                                         const WalkOptions& options) {
  std::vector<std::unique_ptr<Allocator>> located;
  const auto keepIfFound = [&](std::unique_ptr<Allocator> allocator) {
    if (allocator->locate(program)) located.push_back(std::move(allocator));
  };
  for (const auto& loaded : options.plugins) keepIfFound(plugin::makeAllocator(loaded));
  for (const auto make : kAllocators) keepIfFound(make());
  return located;
}

bool isBuiltInAllocator(std::string_view name) {
  return std::ranges::any_of(kAllocators, [&](const auto make) { return make()->name() == name; });
}

}  // namespace memwalk
