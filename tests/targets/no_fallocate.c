// no_fallocate ERRNO COMMAND...: runs the command with every fallocate failing so.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "target.h"

int main(int argc, char** argv) {
  REQUIRE(argc > 2);
  struct sock_filter code[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_fallocate, 0, 1),
      BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | (uint32_t)strtol(argv[1], NULL, 10)),
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
  const struct sock_fprog program = {sizeof code / sizeof *code, code};
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
  execv(argv[2], argv + 2);
  return 127;
}
