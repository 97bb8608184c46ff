#include "target/live/seccomp_filter.hpp"

#include <gtest/gtest.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/file.hpp"

namespace memwalk {
namespace {

// As a container's is: libseccomp compiles it, with rules on the arguments.
SeccompFilter compiledFilter() {
  const std::unique_ptr<void, void (*)(void*)> rules(seccomp_init(SCMP_ACT_ERRNO(1)),
                                                     seccomp_release);
  const scmp_arg_cmp noNamespaces{0, SCMP_CMP_MASKED_EQ, 0x7e020000, 0};
  const scmp_arg_cmp large{1, SCMP_CMP_GT, 1ULL << 32};
  seccomp_rule_add_array(rules.get(), SCMP_ACT_ALLOW, SYS_clone, 1, &noNamespaces);
  seccomp_rule_add_array(rules.get(), SCMP_ACT_KILL_PROCESS, SYS_mmap, 1, &large);
  const File file(memfd_create("filter", 0));
  seccomp_export_bpf(rules.get(), file.descriptor());
  SeccompFilter filter(file.size() / sizeof(sock_filter));
  file.readAt(0, std::as_writable_bytes(std::span(filter)));
  return filter;
}

TEST(SeccompFilter, GivesTheVerdictsOfItsRules) {
  const SeccompFilter filter = compiledFilter();
  const auto verdict = [&](int number, uint64_t first, uint64_t second) {
    return runSeccompFilter(filter, {number, SCMP_ARCH_X86_64, 0, {first, second}});
  };
  EXPECT_EQ(verdict(SYS_clone, 0x400, 0), SCMP_ACT_ALLOW);
  EXPECT_EQ(verdict(SYS_clone, 0x10000400, 0), SCMP_ACT_ERRNO(1));
  EXPECT_EQ(verdict(SYS_mmap, 0, 1ULL << 32), SCMP_ACT_ERRNO(1));
  EXPECT_EQ(verdict(SYS_mmap, 0, (1ULL << 32) + 1), SCMP_ACT_KILL_PROCESS);
  EXPECT_EQ(runSeccompFilter(filter, {SYS_clone, SCMP_ARCH_X86}), SCMP_ACT_KILL_THREAD);
}

TEST(SeccompFilter, ComputesWithItsRegistersAndScratchWords) {
  const SeccompFilter filter = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                BPF_STMT(BPF_ST, 3),
                                BPF_STMT(BPF_ALU | BPF_LSH | BPF_K, 4),
                                BPF_STMT(BPF_MISC | BPF_TAX, 0),
                                BPF_STMT(BPF_LD | BPF_MEM, 3),
                                BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0),
                                BPF_STMT(BPF_RET | BPF_A, 0)};
  EXPECT_EQ(runSeccompFilter(filter, {.nr = 5}), 0x55U);
  EXPECT_EQ(runSeccompFilter(std::span(filter).first(6), {.nr = 5}), SECCOMP_RET_KILL_THREAD);
}

}  // namespace
}  // namespace memwalk
