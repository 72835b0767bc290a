// The job of the workloads that compare C++ interfaces.
#ifndef BENCH_LAMBDA_HPP
#define BENCH_LAMBDA_HPP

#include "ledger.h"

#include <array>

// It captures 32 bytes, counts itself in the ledger, and returns `index`.
inline auto small_lambda(size_t index)
{
    return [words = std::array<size_t, 4>{index, 1, 2, 3}] {
        ledger_add(1);
        return words[0] + words[1] + words[2] - words[3];
    };
}

#endif
