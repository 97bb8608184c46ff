#pragma once

#include <sys/types.h>

#include <string>

#include "base/file.hpp"

namespace memwalk {

// An output file that appears under its name only when publish() is called, so nobody sees it
// half-written. By default only its owner may read it.
class NewFile {
 public:
  // Throws Error if it cannot be made, or if `path` exists and may not be replaced.
  NewFile(std::string path, bool mayReplace, mode_t mode = 0600);
  // Wraps a file that is already open and never gets a name. Messages call it `description`.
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
