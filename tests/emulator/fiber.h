// Stacks that one OS thread switches between.
#pragma once

#include <csetjmp>

namespace emulator {

class Fiber {
  public:
    // A fiber from the pool, which will call `entry` when it is first resumed.
    static Fiber *take(void (*entry)());
    // Back to the pool; whatever it was running is dropped.
    void give_back();

    // Runs it until it calls `suspend`.
    void resume();
    void suspend();

  private:
    Fiber();
    [[noreturn]] static void run();

    void (*entry)() = nullptr;
    bool started = false;
    jmp_buf beginning{}, inside{}, outside{};
};

} // namespace emulator
