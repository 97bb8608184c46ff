#include "base/new_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <random>

#include "base/error.hpp"

namespace memwalk {
namespace {

std::string temporaryNameBeside(const std::string& path) {
  std::random_device random;
  return std::filesystem::path(path).parent_path() /
         fmt::format(".memwalk.{:08x}{:08x}", random(), random());
}

}  // namespace

NewFile::NewFile(std::string path, bool mayReplace, mode_t mode)
    : path_(std::move(path)), mayReplace_(mayReplace) {
  if (struct stat status{}; lstat(path_.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode))
      throw Error("cannot write {}: it is not a regular file. Choose another name.", path_);
    if (!mayReplace) fail(EEXIST);
  } else if (errno != ENOENT) {
    fail(errno);
  }
  const std::filesystem::path directory = std::filesystem::path(path_).parent_path() / ".";
  // Without a name, not even kill -9 leaves anything behind.
  file_ = File(open(directory.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode));
  if (!file_ && (errno == EOPNOTSUPP || errno == EISDIR)) {
    const std::string name = temporaryNameBeside(path_);
    file_ = File(open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode));
    if (file_) temporaryPath_ = name;
  }
  if (!file_) fail(errno);
}

NewFile::~NewFile() {
  if (!temporaryPath_.empty()) unlink(temporaryPath_.c_str());
}

void NewFile::publish() {
  if (!tryToPublish()) fail(errno);
}

bool NewFile::tryToPublish() {
  if (staysNameless_) return true;
  const std::string source =
      temporaryPath_.empty() ? fmt::format("/proc/self/fd/{}", file_.descriptor()) : temporaryPath_;
  const auto linkAs = [&](const std::string& name) {
    return linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
  };
  if (linkAs(path_)) return true;
  if (errno == EEXIST && !mayReplace_) return false;
  if (temporaryPath_.empty()) {
    const std::string name = temporaryNameBeside(path_);
    if (!linkAs(name)) return false;
    temporaryPath_ = name;
  }
  if (rename(temporaryPath_.c_str(), path_.c_str()) != 0) return false;
  temporaryPath_.clear();
  return true;
}

void NewFile::fail(int error) const {
  if (error == EEXIST)
    throw Error("{} exists. Choose another name, or replace it with --force.", path_);
  throw Error("cannot write {}: {}.{}", path_, errnoText(error),
              error == EFBIG ? " Raise `ulimit -f`." : "");
}

}  // namespace memwalk
