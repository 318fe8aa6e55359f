/* Linux does not describe the TLB, so the processor is asked. Only x86 has a way to answer. */
#include "bench.h"

#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>

static unsigned most_entries, their_ways;

static void offer(unsigned entries, unsigned ways) {
    if (entries > most_entries && ways)
        most_entries = entries, their_ways = ways < entries ? ways : entries;
}

/* AMD's manual, volume 3, function 8000_0006: EBX[27:16] entries, EBX[31:28] a code for the ways.
 * From Zen 5 on, EAX[14] of function 8000_0021 says that the entries are counted in units of 32. */
static void ask_amd(void) {
    static const unsigned ways[16] = {0, 1, 2, 3, 4, 6, 8, 0, 16, 0, 32, 48, 64, 96, 128, ~0u};
    unsigned a, b, c, d;
    unsigned unit = __get_cpuid(0x80000021, &a, &b, &c, &d) && a >> 14 & 1 ? 32 : 1;
    if (__get_cpuid(0x80000006, &a, &b, &c, &d))
        offer((b >> 16 & 0xfff) * unit, ways[b >> 28]);
}

/* Intel's manual, volume 2, leaf 18H: EBX[0] 4 KiB pages, EBX[31:16] ways, ECX sets, EDX[4:0] type. */
static void ask_intel(void) {
    enum { DATA = 1, UNIFIED = 3, LOADS = 4 };
    unsigned last = 0, a, b, c, d;
    for (unsigned part = 0; part <= last && __get_cpuid_count(0x18, part, &a, &b, &c, &d); part++) {
        unsigned type = d & 31;
        if (part == 0)
            last = a < 64 ? a : 64;
        if (b & 1 && (type == DATA || type == UNIFIED || type == LOADS))
            offer((b >> 16) * c, b >> 16);
    }
}

/* Before leaf 18H, the bytes of leaf 2 named the shared second level from a list. */
static void ask_older_intel(void) {
    unsigned words[4];
    if (!__get_cpuid(2, &words[0], &words[1], &words[2], &words[3]))
        return;
    for (int byte = 1; byte < 16; byte++) {
        unsigned word = words[byte / 4], code = word >> 31 ? 0 : word >> byte % 4 * 8 & 0xff;
        if (code == 0xca)
            offer(512, 4);
        if (code == 0xc1)
            offer(1024, 8);
        if (code == 0xc3)
            offer(1536, 6);
    }
}

void ask_tlb(unsigned *entries, unsigned *ways) {
    ask_amd();
    ask_intel();
    ask_older_intel();
    *entries = most_entries, *ways = their_ways;
}

#else

void ask_tlb(unsigned *entries, unsigned *ways) { *entries = *ways = 0; }

#endif
