#include "preload/bpf.h"

// BPF_*
enum { kLoad, kLoadIndex, kStore, kStoreIndex, kArithmetic, kJump, kReturn, kMove, kClassMask = 7 };
enum { kImmediate = 0, kAbsolute = 0x20, kMemory = 0x60, kLength = 0x80, kModeMask = 0xe0 };
enum { kAdd, kSubtract, kMultiply, kDivide, kOr, kAnd, kLeft, kRight, kNegate, kModulo, kXor };
enum { kAlways, kIfEqual, kIfAbove, kIfAtLeast, kIfAnyBit };
enum { kUsesIndex = 8, kReturnsAccumulator = 0x10, kToAccumulator = 0x80, kOperationShift = 4 };
enum { kMemoryWords = 16 };

// struct seccomp_data
enum { kNumberAt = 0, kArchAt = 4, kArgumentsAt = 16, kDataBytes = 64 };

typedef struct {
  long number;
  const long* arguments;
  uint32_t accumulator, index;
  uint32_t memory[kMemoryWords];
} Interpreter;

static bool loadField(const Interpreter* state, uint32_t offset, uint32_t* value) {
  const uint32_t arch = BY_WORD_SIZE(0xc000003e, 0x40000003);
  if (offset == kNumberAt || offset == kArchAt) {
    *value = offset == kArchAt ? arch : (uint32_t)state->number;
    return true;
  }
  if (offset < kArgumentsAt || offset >= kDataBytes || state->arguments == NULL) return false;
  const uint64_t argument = (uintptr_t)state->arguments[(offset - kArgumentsAt) / 8];
  *value = offset % 8 == 0 ? argument : argument >> 32;
  return true;
}

static bool load(const Interpreter* state, Instruction instruction, uint32_t* value) {
  switch (instruction.code & kModeMask) {
    case kImmediate: *value = instruction.constant; return true;
    case kLength: *value = kDataBytes; return true;
    case kMemory: *value = state->memory[instruction.constant % kMemoryWords]; return true;
    case kAbsolute: return loadField(state, instruction.constant, value);
    default: return false;
  }
}

static bool calculate(unsigned operation, uint32_t operand, uint32_t* value) {
  if ((operation == kDivide || operation == kModulo) && operand == 0) return false;
  switch (operation) {
    case kAdd: *value += operand; return true;
    case kSubtract: *value -= operand; return true;
    case kMultiply: *value *= operand; return true;
    case kDivide: *value /= operand; return true;
    case kOr: *value |= operand; return true;
    case kAnd: *value &= operand; return true;
    case kLeft: *value <<= operand % 32; return true;
    case kRight: *value >>= operand % 32; return true;
    case kNegate: *value = -*value; return true;
    case kModulo: *value %= operand; return true;
    case kXor: *value ^= operand; return true;
    default: return false;
  }
}

static uint32_t distanceOf(Instruction jump, uint32_t value, uint32_t operand) {
  switch (jump.code >> kOperationShift) {
    case kIfEqual: return value == operand ? jump.ifTrue : jump.ifFalse;
    case kIfAbove: return value > operand ? jump.ifTrue : jump.ifFalse;
    case kIfAtLeast: return value >= operand ? jump.ifTrue : jump.ifFalse;
    case kIfAnyBit: return (value & operand) != 0 ? jump.ifTrue : jump.ifFalse;
    default: return jump.constant;
  }
}

static bool isAllowing(uint32_t verdict) {
  enum { kActionShift = 16, kLog = 0x7ffc, kAllow = 0x7fff };
  return verdict >> kActionShift == kAllow || verdict >> kActionShift == kLog;
}

// For an instruction that neither jumps nor returns.
static bool perform(Interpreter* state, Instruction instruction, uint32_t operand) {
  uint32_t* const word = &state->memory[instruction.constant % kMemoryWords];
  switch (instruction.code & kClassMask) {
    case kLoad: return load(state, instruction, &state->accumulator);
    case kLoadIndex: return load(state, instruction, &state->index);
    case kStore: *word = state->accumulator; return true;
    case kStoreIndex: *word = state->index; return true;
    case kArithmetic:
      return calculate(instruction.code >> kOperationShift, operand, &state->accumulator);
    default:
      if ((instruction.code & kToAccumulator) != 0) state->accumulator = state->index;
      state->index = state->accumulator;
      return true;
  }
}

bool filterAllows(const Instruction* filter, size_t count, long number, const long* arguments) {
  Interpreter state = {.number = number, .arguments = arguments};
  for (uint64_t at = 0; at < count; ++at) {
    const Instruction each = filter[at];
    const uint32_t operand = (each.code & kUsesIndex) != 0 ? state.index : each.constant;
    if ((each.code & kClassMask) == kReturn)
      return isAllowing((each.code & kReturnsAccumulator) != 0 ? state.accumulator : operand);
    if ((each.code & kClassMask) == kJump) {
      at += distanceOf(each, state.accumulator, operand);
    } else if (!perform(&state, each, operand)) {
      return false;
    }
  }
  return false;
}
