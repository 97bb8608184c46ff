// A wrapper that leaves no frame and touches no argument. It suits a function that returns twice,
// saves its caller's frame, or takes any number of arguments.
#pragma once

// Defines `name`, which calls `void* chooser(size_t constant, long firstArgument)` and jumps to the
// function that it returns. The chooser must be marked `used`, and not be static.
#define TRAMPOLINE(name, chooser, constant) \
  __attribute__((naked)) void name(void) { __asm__(CHOOSE_AND_JUMP(#chooser) : : "i"(constant)); }

// clang-format off
#if defined(__x86_64__)
#define PUSH(what) "push " what "; .cfi_adjust_cfa_offset 8;"
#define POP(what) "pop " what "; .cfi_adjust_cfa_offset -8;"
#define CHOOSE_AND_JUMP(chooser) \
  PUSH("%%rdi") PUSH("%%rsi") PUSH("%%rdx") PUSH("%%rcx") PUSH("%%r8") PUSH("%%r9") PUSH("%%rax") \
  "mov %%rdi, %%rsi; mov %0, %%edi; call " chooser "; mov %%rax, %%r11;" \
  POP("%%rax") POP("%%r9") POP("%%r8") POP("%%rcx") POP("%%rdx") POP("%%rsi") POP("%%rdi") \
  "jmp *%%r11"
#else
// The first push only aligns the stack.
#define PUSH(what) "pushl " what "; .cfi_adjust_cfa_offset 4;"
#define CHOOSE_AND_JUMP(chooser) \
  PUSH("%%eax") PUSH("8(%%esp)") PUSH("%0") "call " chooser ";" \
  "add $12, %%esp; .cfi_adjust_cfa_offset -12; jmp *%%eax"
#endif
// clang-format on
