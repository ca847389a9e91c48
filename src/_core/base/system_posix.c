#define _GNU_SOURCE
#define _DARWIN_C_SOURCE
#include "base/system.h"

#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static void *thread_main(void *argument)
{
    gj_thread *thread = argument;
    thread->run(thread->argument);
    return NULL;
}

bool gj_thread_start(gj_thread *thread)
{
    /* Set, since defaults run from musl's 128 KB to glibc's 8 MB. */
    const size_t stack_bytes = 1 << 20;
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return false;
    pthread_attr_setstacksize(&attributes, stack_bytes);
    bool started = pthread_create(&thread->handle, &attributes, thread_main, thread) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

void gj_thread_join(gj_thread *thread)
{
    pthread_join(thread->handle, NULL);
}

void gj_thread_yield(void)
{
    sched_yield();
}

uintptr_t gj_thread_identity(void)
{
    return (uintptr_t)pthread_self();
}

void gj_monitor_init(gj_monitor *monitor)
{
    pthread_mutex_init(&monitor->lock, NULL);
    pthread_cond_init(&monitor->condition, NULL);
}

void gj_monitor_destroy(gj_monitor *monitor)
{
    pthread_cond_destroy(&monitor->condition);
    pthread_mutex_destroy(&monitor->lock);
}

void gj_monitor_lock(gj_monitor *monitor)
{
    pthread_mutex_lock(&monitor->lock);
}

void gj_monitor_unlock(gj_monitor *monitor)
{
    pthread_mutex_unlock(&monitor->lock);
}

void gj_monitor_wait(gj_monitor *monitor)
{
    pthread_cond_wait(&monitor->condition, &monitor->lock);
}

void gj_monitor_wake_all(gj_monitor *monitor)
{
    pthread_cond_broadcast(&monitor->condition);
}

double gj_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void *gj_system_allocate(size_t bytes)
{
    char *block = malloc(bytes);
#ifdef MADV_HUGEPAGE
    if (block && bytes >= 4 << 20) {
        size_t page = (size_t)sysconf(_SC_PAGESIZE), skip = page - (uintptr_t)block % page;
        madvise(block + skip, (bytes - skip) / page * page, MADV_HUGEPAGE);
    }
#endif
    return block;
}

#ifdef __linux__
/* Reads up to two numbers from a control-group file, and says how many it found. */
static int read_numbers(const char *mount, const char *group, const char *name, long long *numbers)
{
    char path[1024];
    snprintf(path, sizeof path, "%s%s/%s", mount, group, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    int found = fscanf(file, "%lld %lld", &numbers[0], &numbers[1]);
    fclose(file);
    return found;
}

static double quota_of_group(const char *group)
{
    const char *v1 = "/sys/fs/cgroup/cpu";
    long long quota[2], period[2];
    if (read_numbers("/sys/fs/cgroup", group, "cpu.max", quota) == 2)
        period[0] = quota[1];
    else if (read_numbers(v1, group, "cpu.cfs_quota_us", quota) != 1 ||
             read_numbers(v1, group, "cpu.cfs_period_us", period) != 1)
        return INT_MAX;
    if (quota[0] <= 0 || period[0] <= 0)
        return INT_MAX;
    return fmin((double)gj_ceil_div(quota[0], period[0]), INT_MAX);
}

static double memory_of_group(const char *group)
{
    long long limit[2];
    bool limited =
        read_numbers("/sys/fs/cgroup", group, "memory.max", limit) == 1 ||
        read_numbers("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes", limit) == 1;
    return limited ? (double)limit[0] : INFINITY;
}

/* The tightest limit on the process's control group or any of its ancestors. */
static double container_limit(const char *controller, double (*limit_of)(const char *group))
{
    double limit = limit_of("");
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file)
        return limit;
    char line[800];
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *group = strchr(line, '/'), *named = strstr(line, controller);
        if (!group || !(strstr(line, "::") || (named && strchr(":,", named[strlen(controller)]))))
            continue;
        for (; group[0] && group[1]; *strrchr(group, '/') = '\0')
            limit = fmin(limit, limit_of(group));
    }
    fclose(file);
    return limit;
}

/* A line such as "VmRSS: 123 kB", in bytes. */
static double read_size(const char *path, const char *field, double otherwise)
{
    FILE *file = fopen(path, "re");
    char line[200];
    while (file && fgets(line, sizeof line, file))
        if (!strncmp(line, field, strlen(field)))
            otherwise = 1024 * (double)strtoll(line + strlen(field), NULL, 10);
    if (file)
        fclose(file);
    return otherwise;
}

static double left_under(int resource, const char *field)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
        return INFINITY;
    return (double)limit.rlim_cur - read_size("/proc/self/status", field, 0);
}

double gj_system_memory(void)
{
    double bytes = read_size("/proc/meminfo", "MemAvailable:", INFINITY);
    bytes = fmin(bytes, container_limit(":memory", memory_of_group) -
                            read_size("/proc/self/status", "RssAnon:", 0));
    return fmax(
        fmin(bytes, fmin(left_under(RLIMIT_AS, "VmSize:"), left_under(RLIMIT_DATA, "VmData:"))), 0);
}

int gj_system_cores(void)
{
    /* Read once: the files cost more than a small fit. */
    static atomic_int quota;
    if (!quota)
        quota = (int)container_limit(":cpu", quota_of_group);
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                    ? CPU_COUNT(&allowed)
                    : (int)sysconf(_SC_NPROCESSORS_ONLN);
    return GJ_MIN(cores, quota);
}
#else
double gj_system_memory(void)
{
    return (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
}

int gj_system_cores(void)
{
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}
#endif
