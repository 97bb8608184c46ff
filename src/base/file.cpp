#include "base/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "base/text.hpp"

namespace memwalk {

File::~File() {
  const int earlierError = errno;
  if (descriptor_ >= 0) close(descriptor_);
  errno = earlierError;
}

File File::open(const std::string& path) {
  return File(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY));
}

uint64_t File::size() const {
  struct stat status {};
  return fstat(descriptor_, &status) == 0 ? status.st_size : 0;
}

size_t File::readAt(uint64_t offset, std::span<std::byte> into) const {
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t count = TEMP_FAILURE_RETRY(pread(
        descriptor_, into.data() + done, into.size() - done, static_cast<off_t>(offset + done)));
    if (count <= 0) break;
    done += count;
  }
  return done;
}

bool File::writeAt(uint64_t offset, Bytes bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset)));
    if (count == 0) errno = ESRCH;  // /proc/PID/mem returns 0 after an exec or an exit
    if (count <= 0) return false;
    bytes = bytes.subspan(count);
    offset += count;
  }
  return true;
}

std::optional<std::string> readFile(const std::string& path) {
  const File file = File::open(path);
  if (!file) return std::nullopt;
  std::string text;
  std::array<char, 65536> buffer;
  for (;;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(file.descriptor(), buffer.data(), buffer.size()));
    if (count < 0) return std::nullopt;
    if (count == 0) return text;
    text.append(buffer.data(), count);
  }
}

std::optional<std::string> readLink(const std::string& path) {
  std::array<char, PATH_MAX> buffer;
  const ssize_t length = readlink(path.c_str(), buffer.data(), buffer.size());
  if (length < 0) return std::nullopt;
  return std::string(buffer.data(), length);
}

std::vector<int> numberedEntries(const std::string& directory) {
  std::vector<int> numbers;
  DIR* const listing = opendir(directory.c_str());
  if (listing == nullptr) return numbers;
  while (const dirent* entry = readdir(listing)) {
    if (const auto number = parseNumber(entry->d_name))
      numbers.push_back(static_cast<int>(*number));
  }
  closedir(listing);
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

}  // namespace memwalk
