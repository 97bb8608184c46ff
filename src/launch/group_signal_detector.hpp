#pragma once

#include <sys/types.h>

#include <csignal>

#include "base/file.hpp"

namespace memwalk {

// Tells a signal that was sent to our whole process group from one that was sent to us alone. The
// kernel does not say, so an idle child in the group is asked whether it has the signal too. A
// second child, outside the group, shows when the sender chose by name, as pkill does.
class GroupSignalDetector {
 public:
  // For a signal handler. It has to be called for every signal, as it takes the children's copies.
  bool wasSentToGroup(const siginfo_t& signal) const;

 private:
  class Listener {
   public:
    // If it cannot be started, it never has a signal.
    explicit Listener(bool staysInGroup);
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener();

    bool takes(const siginfo_t& signal) const;

   private:
    pid_t pid_ = -1;
    File socket_;
  };

  // In this order, a sender that goes by ascending pid reaches the one outside first.
  Listener outside_{false};
  Listener inside_{true};
};

}  // namespace memwalk
