#include "base/system.h"

#define WIN32_LEAN_AND_MEAN
#include <windows.h>
#include <process.h>

static unsigned __stdcall thread_main(void *argument)
{
    gj_thread *thread = argument;
    thread->run(thread->argument);
    return 0;
}

bool gj_thread_start(gj_thread *thread)
{
    thread->handle = (void *)_beginthreadex(NULL, 0, thread_main, thread, 0, NULL);
    return thread->handle != NULL;
}

void gj_thread_join(gj_thread *thread)
{
    WaitForSingleObject(thread->handle, INFINITE);
    CloseHandle(thread->handle);
}

void gj_thread_yield(void)
{
    SwitchToThread();
}

uintptr_t gj_thread_identity(void)
{
    return GetCurrentThreadId();
}

void gj_monitor_init(gj_monitor *monitor)
{
    InitializeSRWLock((PSRWLOCK)&monitor->lock);
    InitializeConditionVariable((PCONDITION_VARIABLE)&monitor->condition);
}

void gj_monitor_destroy(gj_monitor *monitor)
{
    (void)monitor;
}

void gj_monitor_lock(gj_monitor *monitor)
{
    AcquireSRWLockExclusive((PSRWLOCK)&monitor->lock);
}

void gj_monitor_unlock(gj_monitor *monitor)
{
    ReleaseSRWLockExclusive((PSRWLOCK)&monitor->lock);
}

void gj_monitor_wait(gj_monitor *monitor)
{
    SleepConditionVariableSRW((PCONDITION_VARIABLE)&monitor->condition, (PSRWLOCK)&monitor->lock,
                              INFINITE, 0);
}

void gj_monitor_wake_all(gj_monitor *monitor)
{
    WakeAllConditionVariable((PCONDITION_VARIABLE)&monitor->condition);
}

double gj_seconds(void)
{
    LARGE_INTEGER now, frequency;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&frequency);
    return (double)now.QuadPart / (double)frequency.QuadPart;
}

void *gj_system_allocate(size_t bytes)
{
    return malloc(bytes);
}

double gj_system_memory(void)
{
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    return GlobalMemoryStatusEx(&status) ? (double)status.ullAvailPhys : INFINITY;
}

int gj_system_cores(void)
{
    /* The mask covers one processor group, so it speaks only when it is narrowed. */
    DWORD_PTR process, system;
    if (GetProcessAffinityMask(GetCurrentProcess(), &process, &system) && process != system)
        return __builtin_popcountll(process);
    return (int)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
}
