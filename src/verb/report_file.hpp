#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "base/file_stream.hpp"
#include "report/report.hpp"

namespace memwalk::cli {

// The file that -o or --report names. A pipe, a terminal or an inherited descriptor is simply
// written to. A regular file is replaced whole or not at all, and only if it holds a report.
class ReportFile {
 public:
  struct Rules {
    bool force = false;          // any regular file may be replaced
    bool expectsFolded = false;  // see looksLikeReport
    ReportTypes reportTypes;     // whose files may be replaced
    bool isPrivate = false;      // the report has some of the target's contents
  };

  // Throws Error if write() would refuse as things stand. It changes nothing.
  ReportFile(std::string path, Rules rules);

  // Both throw Error. The first append() is a write(), as is one after the file was moved away.
  void write(const StreamFiller& fill);
  void append(const StreamFiller& fill);

 private:
  // What the path leads to just now.
  struct Destination {
    std::string path;                   // with its symbolic links resolved
    std::optional<int> descriptor;      // if it is one of ours, such as /dev/stdout
    std::optional<struct stat> status;  // if it exists

    bool isStream() const { return descriptor || (status && !S_ISREG(status->st_mode)); }
  };

  Destination locate() const;
  Destination check() const;
  bool holdsReport() const;
  bool tryToReplace(const Destination& destination, const StreamFiller& fill);
  void rewriteInPlace(const StreamFiller& fill);
  [[noreturn]] void fail(int error) const;

  std::string path_;
  Rules rules_;
  File written_;
};

}  // namespace memwalk::cli
