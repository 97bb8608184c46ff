#pragma once

#include <sys/types.h>

#include <string>

#include "base/file.hpp"

namespace memwalk {

// A file that takes its name once it is whole, or never. By default only its owner may read it.
class NewFile {
 public:
  // Throws Error if it cannot be made, or if `path` exists and may not be replaced.
  NewFile(std::string path, bool mayReplace, mode_t mode = 0600);
  // One that is open already, and never gets a name: `description` serves in messages.
  NewFile(File file, std::string description)
      : path_(std::move(description)), staysNameless_(true), file_(std::move(file)) {}
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile();

  const std::string& path() const { return path_; }
  const File& file() const { return file_; }
  void publish();
  // The same, but it returns false and sets errno in place of throwing.
  [[nodiscard]] bool tryToPublish();

  [[noreturn]] void fail(int error) const;

 private:
  std::string path_;
  bool mayReplace_ = false;
  bool staysNameless_ = false;
  std::string temporaryPath_;  // empty while it has no name at all
  File file_;
};

}  // namespace memwalk
