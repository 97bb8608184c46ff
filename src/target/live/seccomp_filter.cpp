#include "target/live/seccomp_filter.hpp"

#include <linux/capability.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "base/bytes.hpp"
#include "target/live/proc_fs.hpp"

namespace memwalk {
namespace {

std::optional<uint32_t> bpfArithmetic(unsigned operation, uint32_t left, uint32_t right) {
  switch (operation) {
    case BPF_ADD: return left + right;
    case BPF_SUB: return left - right;
    case BPF_MUL: return left * right;
    case BPF_DIV: return right != 0 ? std::optional(left / right) : std::nullopt;
    case BPF_AND: return left & right;
    case BPF_OR: return left | right;
    case BPF_XOR: return left ^ right;
    case BPF_LSH: return left << right % 32;
    case BPF_RSH: return left >> right % 32;
    case BPF_NEG: return -left;
    default: return std::nullopt;
  }
}

uint32_t bpfJump(const sock_filter& step, uint32_t left, uint32_t right) {
  switch (BPF_OP(step.code)) {
    case BPF_JEQ: return left == right ? step.jt : step.jf;
    case BPF_JGT: return left > right ? step.jt : step.jf;
    case BPF_JGE: return left >= right ? step.jt : step.jf;
    case BPF_JSET: return (left & right) != 0 ? step.jt : step.jf;
    default: return step.k;
  }
}

}  // namespace

bool mayReadSeccompFilters() {
  static const bool may = [] {
    const ProcFields status = ProcFields::statusOf(getpid());
    return status.hasCapability(CAP_SYS_ADMIN) && status.number("Seccomp") == 0U;
  }();
  return may;
}

std::optional<std::vector<SeccompFilter>> readSeccompFilters(pid_t thread) {
  std::vector<SeccompFilter> filters;
  for (;;) {
    SeccompFilter filter(BPF_MAXINSNS);
    const long length = ptrace(PTRACE_SECCOMP_GET_FILTER, thread, filters.size(), filter.data());
    if (length < 0) return errno == ENOENT ? std::optional(std::move(filters)) : std::nullopt;
    filter.resize(length);
    filters.push_back(std::move(filter));
  }
}

uint32_t runSeccompFilter(std::span<const sock_filter> filter, const seccomp_data& call) {
  uint32_t accumulator = 0;
  uint32_t index = 0;
  std::array<uint32_t, BPF_MEMWORDS> scratch{};
  const auto loaded = [&](const sock_filter& step) -> uint32_t {
    switch (BPF_MODE(step.code)) {
      case BPF_ABS:
        return static_cast<uint32_t>(field(std::as_bytes(std::span(&call, 1)), step.k, 4));
      case BPF_LEN: return sizeof call;
      case BPF_MEM: return scratch[step.k % BPF_MEMWORDS];
      default: return step.k;
    }
  };
  for (size_t position = 0; position < filter.size(); ++position) {
    const sock_filter& step = filter[position];
    const uint32_t operand = BPF_SRC(step.code) == BPF_X ? index : step.k;
    switch (BPF_CLASS(step.code)) {
      case BPF_LD: accumulator = loaded(step); break;
      case BPF_LDX: index = loaded(step); break;
      case BPF_ST: scratch[step.k % BPF_MEMWORDS] = accumulator; break;
      case BPF_STX: scratch[step.k % BPF_MEMWORDS] = index; break;
      case BPF_JMP: position += bpfJump(step, accumulator, operand); break;
      case BPF_RET: return BPF_RVAL(step.code) == BPF_A ? accumulator : step.k;
      case BPF_MISC:
        BPF_MISCOP(step.code) == BPF_TAX ? index = accumulator : accumulator = index;
        break;
      default: {
        const std::optional<uint32_t> result =
            bpfArithmetic(BPF_OP(step.code), accumulator, operand);
        if (!result) return SECCOMP_RET_KILL_THREAD;
        accumulator = *result;
      }
    }
  }
  return SECCOMP_RET_KILL_THREAD;
}

bool seccompAllows(std::span<const SeccompFilter> filters, const Arch& arch, int64_t call,
                   const std::array<uint64_t, 6>& arguments, Address after) {
  seccomp_data data{.nr = static_cast<int>(call),
                    .arch = arch.syscalls.auditArch,
                    .instruction_pointer = after.value};
  std::ranges::copy(arguments, std::begin(data.args));
  return std::ranges::all_of(filters, [&](const SeccompFilter& filter) {
    const uint32_t action = runSeccompFilter(filter, data) & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG;
  });
}

}  // namespace memwalk
