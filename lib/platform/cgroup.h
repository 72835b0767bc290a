#ifndef CREW_CGROUP_H
#define CREW_CGROUP_H

/* This process's CPU quota in whole CPUs, rounded up, or INT_MAX if it has none. Every path that it
 * reads starts with `root`, which is "" for the real system. */
int crew__cgroup_cpus(const char *root);

#endif
