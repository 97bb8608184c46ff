#include "allocators/plugin/plugin.hpp"

#include <dlfcn.h>

#include "allocators/registry.hpp"
#include "base/error.hpp"
#include "base/versioned.hpp"
#include "target/elf_view.hpp"
#include "target/module_files.hpp"

namespace memwalk {
namespace {

constexpr size_t kLongestPluginName = 32;
constexpr size_t kLargestPluginState = kMiB;

bool isPluginName(std::string_view name) {
  return !name.empty() && name.size() <= kLongestPluginName &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") == std::string_view::npos;
}

// dlopen would wait for ever on a FIFO, and fault in a file that is cut short.
void requireLoadable(const std::string& path) {
  const File file = openRegular(path);
  if (!file) throw Error("cannot load the plug-in {}: it is not a file that can be read.", path);
  const Mapping contents = Mapping::readOnly(file, file.size());
  const std::optional<ElfView> elf = ElfView::parse(contents.bytes());
  const auto isCutOff = [&](const ElfView::Segment& segment) {
    return slice(contents.bytes(), segment.fileOffset, segment.fileBytes).size() <
           segment.fileBytes;
  };
  if (!elf || std::ranges::any_of(elf->segments, isCutOff)) {
    throw Error(
        "the plug-in {} is not a shared library, or is cut short. Build it with -shared -fPIC.",
        path);
  }
  if (elf->wordBytes != sizeof(void*)) {
    throw Error(
        "the plug-in {} is 32-bit. Build it for memwalk's own word size, whatever the target's.",
        path);
  }
}

}  // namespace

std::shared_ptr<const Plugin> Plugin::load(const std::string& path) {
  requireLoadable(path);
  // A bare name would be sought among the system's libraries.
  const std::string file = path.find('/') == std::string::npos ? "./" + path : path;
  void* const handle = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw Error("cannot load the plug-in {}: {}.", path, dlerror());
  Library library(handle, dlclose);
  const auto entry = reinterpret_cast<decltype(&memwalk_plugin)>(dlsym(handle, "memwalk_plugin"));
  if (entry == nullptr) {
    throw Error("{} is no plug-in: it does not export memwalk_plugin. See memwalk/allocator.h.",
                path);
  }
  return std::make_shared<Plugin>(entry(), "the plug-in " + path, std::move(library));
}

Plugin::Plugin(const memwalk_allocator* given, const std::string& origin, Library library)
    : library_(std::move(library)), allocator_(upgraded(given)) {
  if (allocator_.sdk_version > MEMWALK_SDK_VERSION) {
    throw Error(
        "{} is for version {} of the SDK, and this memwalk has version {}. Rebuild it, or upgrade "
        "memwalk.",
        origin, allocator_.sdk_version, MEMWALK_SDK_VERSION);
  }
  if (allocator_.sdk_version == 0 || allocator_.locate == nullptr || allocator_.walk == nullptr) {
    throw Error("{} must set struct_size, sdk_version, locate and walk. See memwalk/allocator.h.",
                origin);
  }
  if (allocator_.name == nullptr || !isPluginName(allocator_.name)) {
    throw Error("{} must have a name of 1 to {} of a-z, 0-9, - and _.", origin, kLongestPluginName);
  }
  if (allocator_.state_size > kLargestPluginState) {
    throw Error("{} must have a state_size of at most {}.", origin, kLargestPluginState);
  }
}

void addPlugin(std::shared_ptr<const Plugin> plugin, WalkOptions& options) {
  const std::string_view name = plugin->name();
  if (isBuiltInAllocator(name))
    throw Error("a plug-in is named '{}', as a built-in reader is. Rename it.", name);
  if (std::ranges::any_of(options.plugins,
                          [&](const auto& other) { return other->name() == name; }))
    throw Error("two plug-ins are named '{}'. Give only one of them.", name);
  options.plugins.push_back(std::move(plugin));
}

}  // namespace memwalk
