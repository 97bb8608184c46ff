#include "verb/report_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <sstream>

#include "base/error.hpp"
#include "base/new_file.hpp"
#include "base/text.hpp"
#include "report/recognition.hpp"
#include "target/live/proc_fs.hpp"
#include "target/module_files.hpp"

namespace memwalk::cli {
namespace {

std::string directoryOf(const std::string& path) {
  return std::filesystem::path(path).parent_path() / ".";
}

// /dev/stdout and /dev/fd/N lead to /proc/self/fd/N.
std::optional<int> ownDescriptorAt(const std::string& path) {
  std::error_code ignored;
  const std::optional<uint64_t> number = parseNumber(baseName(path));
  if (!number || *number > INT32_MAX ||
      !std::filesystem::equivalent(directoryOf(path), "/proc/self/fd", ignored))
    return std::nullopt;
  return static_cast<int>(*number);
}

bool isSameFile(const struct stat& one, const struct stat& other) {
  return one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

// Of the processes whose maps we may read.
std::optional<pid_t> processThatMaps(const struct stat& file, const std::string& path) {
  for (const pid_t pid : numberedEntries("/proc")) {
    for (const Region& region : parseMaps(readFile(procPath(pid, "maps")).value_or(""))) {
      if (region.inode != file.st_ino) continue;
      struct stat mapped {};
      if (baseName(region.path()) == baseName(path) ||
          (stat((procPath(pid, "root") + region.name).c_str(), &mapped) == 0 &&
           isSameFile(mapped, file)))
        return pid;
    }
  }
  return std::nullopt;
}

// If the group cannot be kept, its permissions must not pass to another.
void copyOwnerAndMode(const struct stat& from, const File& to) {
  const bool hasGroup = fchown(to.descriptor(), from.st_uid, from.st_gid) == 0 ||
                        fchown(to.descriptor(), static_cast<uid_t>(-1), from.st_gid) == 0;
  const mode_t ofOthers = from.st_mode & 0006;
  fchmod(to.descriptor(), hasGroup ? from.st_mode & 0666 : (from.st_mode & 0606) | ofOthers << 3);
}

}  // namespace

ReportFile::ReportFile(std::string path, Rules rules) : path_(std::move(path)), rules_(rules) {
  check();
}

ReportFile::Destination ReportFile::locate() const {
  constexpr int kMostLinks = 40;
  Destination found{.path = path_};
  // The kernel follows the links first, so that fs.protected_symlinks has its say.
  if (struct stat status{}; stat(path_.c_str(), &status) == 0) {
    found.status = status;
  } else if (errno != ENOENT) {
    fail(errno);
  }
  for (int links = 0; links < kMostLinks; ++links) {
    found.descriptor = ownDescriptorAt(found.path);
    const std::optional<std::string> link = readLink(found.path);
    if (found.descriptor || !link) break;
    found.path = std::filesystem::path(found.path).parent_path() / *link;
  }
  return found;
}

ReportFile::Destination ReportFile::check() const {
  Destination found = locate();
  if (found.descriptor) {
    const int flags = fcntl(*found.descriptor, F_GETFL);
    if (flags < 0 || (flags & O_ACCMODE) == O_RDONLY) fail(EBADF);
    return found;
  }
  if (!found.status) {
    if (access(directoryOf(found.path).c_str(), W_OK) != 0) fail(errno);
    return found;
  }
  const mode_t kind = found.status->st_mode;
  if (S_ISDIR(kind)) throw Error("cannot write {}: it is a directory. Name a file.", path_);
  if (S_ISBLK(kind)) throw Error("cannot write {}: it is a disk. Name a file.", path_);
  const bool mayRename = access(directoryOf(found.path).c_str(), W_OK) == 0;
  if (rules_.force && S_ISREG(kind) && mayRename) return found;
  if (access(path_.c_str(), W_OK) != 0) fail(errno);
  if (S_ISREG(kind) && !rules_.force && !holdsReport()) {
    throw Error(
        "{} exists and is not a memwalk report. Choose another name, or replace it with --force.",
        path_);
  }
  return found;
}

bool ReportFile::holdsReport() const {
  const File file = openRegular(path_);
  if (!file) return false;
  std::string head(std::min<uint64_t>(file.size(), kBytesToRecognise), '\0');
  if (file.readAt(0, std::as_writable_bytes(std::span(head))) != head.size()) return false;
  return head.empty() || looksLikeReport(head, rules_.expectsFolded, rules_.reportTypes);
}

void ReportFile::write(const StreamFiller& fill) {
  const Destination destination = check();
  if (destination.isStream()) {
    // To open an inherited file again would lose its position, and write over a log's first lines.
    written_ = File(destination.descriptor ? fcntl(*destination.descriptor, F_DUPFD_CLOEXEC, 0)
                                           : open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    if (!written_ || !writeAsStream(written_, fill)) fail(errno);
  } else if (!tryToReplace(destination, fill)) {
    rewriteInPlace(fill);
  }
}

// Returns false if the file cannot be renamed over: it is a mount point, as a single file given to
// a container is, or its directory is not ours to change.
bool ReportFile::tryToReplace(const Destination& destination, const StreamFiller& fill) {
  const std::optional<struct stat>& old = destination.status;
  if (struct stat named{};
      old && (access(directoryOf(destination.path).c_str(), W_OK) != 0 ||
              lstat(destination.path.c_str(), &named) != 0 || !isSameFile(named, *old)))
    return false;
  NewFile fresh(destination.path, true, rules_.isPrivate || old ? 0600 : 0666);
  if (!writeAsStream(fresh.file(), fill)) fail(errno);
  if (old && old->st_size != 0 && fdatasync(fresh.file().descriptor()) != 0) fail(errno);
  check();  // a large report takes long enough for something else to have taken the name
  if (!fresh.tryToPublish()) {
    if (old && (errno == EBUSY || errno == EPERM)) return false;
    fail(errno);
  }
  if (old && !rules_.isPrivate) copyOwnerAndMode(*old, fresh.file());
  written_ = File(fcntl(fresh.file().descriptor(), F_DUPFD_CLOEXEC, 0));
  return true;
}

// The room is reserved first, so that a full disk still leaves the old file whole.
void ReportFile::rewriteInPlace(const StreamFiller& fill) {
  std::ostringstream report;
  fill(report);
  if (!report) throw std::bad_alloc();
  const auto size = static_cast<off_t>(report.view().size());

  File file(open(path_.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
  struct stat status {};
  if (!file || fstat(file.descriptor(), &status) != 0) fail(errno);
  if (const std::optional<pid_t> pid = processThatMaps(status, path_)) {
    throw Error(
        "cannot write {}: it can only be rewritten in place, and pid {} has it mapped. Choose "
        "another name.",
        path_, *pid);
  }
  if (rules_.isPrivate && (status.st_mode & 0077) != 0 && fchmod(file.descriptor(), 0600) != 0) {
    throw Error(
        "cannot write {}: others can read it, and this report has contents. Choose another name.",
        path_);
  }
  if (size != 0 && fallocate(file.descriptor(), FALLOC_FL_KEEP_SIZE, 0, size) != 0 &&
      errno != EOPNOTSUPP)
    fail(errno);
  if (!file.writeAt(0, asBytes(report.view())) || ftruncate(file.descriptor(), size) != 0)
    fail(errno);
  written_ = std::move(file);
}

void ReportFile::append(const StreamFiller& fill) {
  struct stat ours {};
  if (!written_ || fstat(written_.descriptor(), &ours) != 0) return write(fill);
  if (const Destination now = locate(); !now.isStream()) {
    if (!now.status || !isSameFile(*now.status, ours)) return write(fill);
    const off_t end = lseek(written_.descriptor(), 0, SEEK_END);
    if (writeAsStream(written_, fill)) return;
    const int error = errno;
    // Half a sample would spoil the file for a JSON reader.
    [[maybe_unused]] const int ignored = ftruncate(written_.descriptor(), end);
    fail(error);
  }
  if (!writeAsStream(written_, fill)) fail(errno);
}

void ReportFile::fail(int error) const {
  throw Error("cannot write {}: {}.{}", path_, errnoText(error),
              error == EFBIG    ? " Raise `ulimit -f`."
              : error == ENOSPC ? " Make room, or choose another disk."
                                : "");
}

}  // namespace memwalk::cli
