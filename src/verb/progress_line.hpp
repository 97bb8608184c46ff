#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

namespace memwalk::cli {

// While it lives, shows on a terminal's stderr what has been taking longer than a second.
class ProgressLine {
 public:
  ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

 private:
  void show();

  std::mutex lock_;
  std::condition_variable ended_;
  bool done_ = false;
  std::thread thread_;
};

}  // namespace memwalk::cli
