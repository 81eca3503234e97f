/* An OpenMP region ends in a barrier, which waits for every thread, even for one that the system
 * has given no core. So the caller never enters a region. A thread of our own opens one that lasts,
 * and its members wait there for jobs. The caller posts a job, works on it, withdraws it, and then
 * waits only for those who are inside it.
 *
 * This also makes fork safe. libgomp's threads belong to the thread that opened the region, and
 * hang it in a child, where they are gone. A child starts new teams, from new threads. */
#include "core/system/team.h"

#include <pthread.h>
#include <string.h>
#ifdef _OPENMP
#include <omp.h>
#endif

#include "core/system/bell.h"
#include "core/system/pages.h"
#include "core/system/room.h"

typedef struct {
    TeamWork *work;
    void *context;
    int threads;
} Job;

/* Serves one caller at a time, and lasts as long as the process. */
typedef struct Team {
    struct Team *next;
    int size; /* with the caller */
    atomic_bool taken;
    atomic_int joined; /* numbers the members, where OpenMP does not */
    _Alignas(CACHE_LINE) _Atomic(const Job *) job;
    atomic_int inside;
    Bell bells[]; /* one for each thread; the first is the caller's */
} Team;

static _Atomic(Team *) teams;

#ifndef _WIN32 /* which has no fork */
static void forget_teams(void)
{
    teams = NULL;
}

__attribute__((constructor)) static void watch_for_fork(void)
{
    pthread_atfork(NULL, NULL, forget_teams);
}
#endif

_Noreturn static void serve(Team *team, int thread)
{
    for (;;) {
        bell_wait(&team->bells[thread]);
        team->inside++;
        const Job *job = team->job;
        if (job && thread < job->threads)
            job->work(job->context, thread);
        if (--team->inside == 0)
            bell_ring(&team->bells[0]);
    }
}

#ifdef _OPENMP
/* This thread does no work itself: where OpenMP binds threads, it shares the caller's place. */
static void *open_region(void *argument)
{
    Team *team = argument;
#pragma omp parallel num_threads(team->size) proc_bind(spread)
    {
        if (omp_get_thread_num() > 0)
            serve(team, omp_get_thread_num());
        bell_ring(&team->bells[0]);
        bell_wait(&(Bell){0});
    }
    return NULL;
}

static bool cores_are_taken(void)
{
    return omp_in_parallel(); /* by a parallel region of the program's own */
}
#else
/* Apple's compiler comes without OpenMP, so there the members are plain threads. */
static void *join_team(void *argument)
{
    Team *team = argument;
    serve(team, ++team->joined);
}

static void *open_region(void *argument)
{
    Team *team = argument;
    pthread_t member;
    for (int i = 1; i < team->size && pthread_create(&member, NULL, join_team, team) == 0; i++)
        pthread_detach(member);
    bell_ring(&team->bells[0]);
    return NULL;
}

static bool cores_are_taken(void)
{
    return false;
}
#endif

static Team *start_team(int size)
{
    size_t bytes = sizeof(Team) + (size_t)size * sizeof(Bell);
    Team *team = room_for_threads(size) ? heap_allocate(bytes) : NULL;
    if (!team)
        return NULL;
    memset(team, 0, bytes);
    team->size = size;
    team->taken = true;
    pthread_t opener;
    if (pthread_create(&opener, NULL, open_region, team) != 0) {
        heap_free(team);
        return NULL;
    }
    pthread_detach(opener);
    bell_wait(&team->bells[0]); /* until the threads have their room, nothing else may take it */
    team->next = teams;
    while (!atomic_compare_exchange_weak(&teams, &team->next, team))
        continue;
    return team;
}

/* The team that this thread had last has its data in their caches, so it is tried first. */
static Team *take_team(int threads)
{
    static _Thread_local const Team *last;
    for (int pass = 0; pass < 2; pass++)
        for (Team *team = teams; team; team = team->next)
            if ((pass > 0 || team == last) && team->size >= threads &&
                !atomic_exchange(&team->taken, true)) {
                last = team;
                return team;
            }
    return start_team(threads);
}

void team_run(int threads, TeamWork *work, void *context)
{
    Team *team = cores_are_taken() ? NULL : take_team(threads);
    if (!team) {
        work(context, 0);
        return;
    }
    const Job job = {work, context, threads};
    team->job = &job;
    for (int thread = 1; thread < threads; thread++)
        bell_ring(&team->bells[thread]);
    work(context, 0);
    team->job = NULL;
    while (team->inside > 0)
        bell_wait(&team->bells[0]);
    team->taken = false;
}
