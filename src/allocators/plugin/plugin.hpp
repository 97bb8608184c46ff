#pragma once

#include <memwalk/allocator.h>

#include <memory>
#include <string>

#include "heap/allocator.hpp"

namespace memwalk {

// A third party's allocator reader. It has been validated, and stays loaded while this object
// lives.
class Plugin {
 public:
  using Library = std::shared_ptr<void>;

  // Both throw Error. `origin` names it in a message.
  static std::shared_ptr<const Plugin> load(const std::string& path);
  Plugin(const memwalk_allocator* given, const std::string& origin, Library library = {});

  const memwalk_allocator& allocator() const { return allocator_; }
  std::string_view name() const { return allocator_.name; }

 private:
  Library library_;
  memwalk_allocator allocator_;
};

// Throws Error if its name is taken.
void addPlugin(std::shared_ptr<const Plugin> plugin, WalkOptions& options);

}  // namespace memwalk
