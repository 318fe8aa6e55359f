/* Each line is flushed. */
#include <fstream>
#include "data.h"

KERNEL void kernel(int n, std::ofstream &log)
{
    for (int i = 0; i < n; i++)
#if CURED
        log << "converged" << '\n';
#else
        log << "converged" << std::endl;
#endif
}

int main(void)
{
    std::ofstream log("steps.log");
    kernel(150000, log);
    printf("%g\n", (double)log.tellp());
}
