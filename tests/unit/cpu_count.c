/* How many CPUs the process may use: its affinity, and cgroup quotas read from fixture trees. */
#include "os.h"
#include "scenes.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#define V2_MOUNT "30 23 0:26 / /cg rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
#define V1_MOUNT "31 23 0:27 / /v1 rw shared:5 - cgroup cgroup rw,cpu,cpuacct\n"
#define CPUSET_MOUNT "32 23 0:28 / /set rw - cgroup cgroup rw,cpuset\n"
#define DISK_MOUNT "23 1 8:1 / / rw,relatime - ext4 /dev/sda1 rw\n"
#define POD_MOUNT "30 23 0:26 /pod /cg rw - cgroup2 cgroup2 rw\n"

enum { NO_QUOTA = INT_MAX };

typedef struct tree {
    const char *about;
    int cpus;
    const char *cgroups; /* proc/self/cgroup */
    const char *mounts;  /* proc/self/mountinfo */
    struct {
        const char *path, *text;
    } files[4];
} tree;

static const tree trees[] = {
    {"v2", 3, "0::/a\n", DISK_MOUNT V2_MOUNT, {{"cg/a/cpu.max", "300000 100000\n"}}},
    {"v2 at the root", 2, "0::/\n", V2_MOUNT, {{"cg/cpu.max", "100000 50000\n"}}},
    {"v2 unlimited", NO_QUOTA, "0::/a\n", V2_MOUNT, {{"cg/a/cpu.max", "max 100000\n"}}},
    {"v1",
     4,
     "5:memory:/m\n4:cpu,cpuacct:/a\n",
     DISK_MOUNT V1_MOUNT,
     {{"v1/a/cpu.cfs_quota_us", "200000\n"}, {"v1/a/cpu.cfs_period_us", "50000\n"}}},
    {"v1 unlimited",
     NO_QUOTA,
     "4:cpu:/\n",
     V1_MOUNT,
     {{"v1/cpu.cfs_quota_us", "-1\n"}, {"v1/cpu.cfs_period_us", "100000\n"}}},
    {"v1 with no period", NO_QUOTA, "4:cpu:/\n", V1_MOUNT, {{"v1/cpu.cfs_quota_us", "5 1\n"}}},
    {"v1 ignores the cpuset mount",
     NO_QUOTA,
     "4:cpu:/\n",
     CPUSET_MOUNT V1_MOUNT,
     {{"set/cpu.cfs_quota_us", "1\n"}, {"set/cpu.cfs_period_us", "1\n"}}},
    {"hybrid, v1 first",
     5,
     "4:cpuacct,cpu:/\n0::/\n",
     V2_MOUNT V1_MOUNT,
     {{"cg/cpu.max", "1 1\n"}, {"v1/cpu.cfs_quota_us", "5\n"}, {"v1/cpu.cfs_period_us", "1\n"}}},
    {"hybrid, v2 first",
     6,
     "0::/\n4:cpu:/\n",
     V1_MOUNT V2_MOUNT,
     {{"cg/cpu.max", "1 1\n"}, {"v1/cpu.cfs_quota_us", "6\n"}, {"v1/cpu.cfs_period_us", "1\n"}}},
    {"hybrid, cpu on v2",
     2,
     "3:cpuset:/\n2:cpuacct:/\n1:name=systemd:/\n0::/\n",
     CPUSET_MOUNT V2_MOUNT,
     {{"cg/cpu.max", "2 1\n"}}},
    {"a tighter ancestor",
     2,
     "0::/a/b/c\n",
     V2_MOUNT,
     {{"cg/a/b/c/cpu.max", "8 1\n"}, {"cg/a/b/cpu.max", "max 1\n"}, {"cg/a/cpu.max", "2 1\n"}}},
    {"a looser ancestor",
     3,
     "0::/a/b\n",
     V2_MOUNT,
     {{"cg/a/b/cpu.max", "3 1\n"}, {"cg/cpu.max", "8 1\n"}}},
    {"a v1 ancestor",
     2,
     "4:cpu:/a/b\n",
     V1_MOUNT,
     {{"v1/a/cpu.cfs_quota_us", "2\n"}, {"v1/a/cpu.cfs_period_us", "1\n"}}},
    {"siblings, children and what is above the mount",
     4,
     "0::/a\n",
     V2_MOUNT,
     {{"cg/a/cpu.max", "4 1\n"},
      {"cg/b/cpu.max", "1 1\n"},
      {"cg/a/c/cpu.max", "1 1\n"},
      {"cpu.max", "1 1\n"}}},
    {"a mount of its own group", 2, "0::/pod\n", POD_MOUNT, {{"cg/cpu.max", "2 1\n"}}},
    {"a mount of its parent",
     3,
     "0::/pod/app\n",
     POD_MOUNT,
     {{"cg/app/cpu.max", "3 1\n"}, {"cg/pod/app/cpu.max", "1 1\n"}}},
    {"a mount of a like-named group", NO_QUOTA, "0::/pod2\n", POD_MOUNT, {{"cg/cpu.max", "2 1\n"}}},
    {"a mount of another group", NO_QUOTA, "0::/x\n", POD_MOUNT, {{"cg/cpu.max", "2 1\n"}}},
    {"a group outside the namespace",
     NO_QUOTA,
     "0::/../other\n",
     V2_MOUNT,
     {{"cg/cpu.max", "2 1\n"}, {"other/cpu.max", "1 1\n"}}},
    {"the group above the namespace", NO_QUOTA, "0::/..\n", V2_MOUNT, {{"cg/cpu.max", "2 1\n"}}},
    {"a v1 group outside the namespace",
     NO_QUOTA,
     "4:cpu:/../..\n",
     V1_MOUNT,
     {{"v1/cpu.cfs_quota_us", "1\n"}, {"v1/cpu.cfs_period_us", "1\n"}}},
    {"a group outside the namespace, but inside the mount",
     3,
     "0::/../other\n",
     "30 23 0:26 /.. /cg rw - cgroup2 none rw\n",
     {{"cg/other/cpu.max", "3 1\n"}}},
    {"names with dots", 2, "0::/..a/b..\n", V2_MOUNT, {{"cg/..a/b../cpu.max", "2 1\n"}}},
    {"escaped paths",
     2,
     "0::/a b/c\n",
     "30 23 0:26 /a\\040b /my\\040cg rw - cgroup2 none rw\n",
     {{"my cg/c/cpu.max", "2 1\n"}}},
    {"a colon in the path", 2, "0::/a:b\n", V2_MOUNT, {{"cg/a:b/cpu.max", "2 1\n"}}},
    {"no final newlines",
     2,
     "0::/",
     "30 23 0:26 / /cg rw - cgroup2 none rw",
     {{"cg/cpu.max", "2 1"}}},
    {"no cgroup file", NO_QUOTA, NULL, V2_MOUNT, {{"cg/cpu.max", "2 1\n"}}},
    {"no mountinfo", NO_QUOTA, "0::/\n", NULL, {{"cg/cpu.max", "2 1\n"}}},
    {"empty files", NO_QUOTA, "", "", {{"cg/cpu.max", "2 1\n"}}},
    {"malformed groups first", 2, "\nnonsense\n4:cpu\n0::/\n", V2_MOUNT, {{"cg/cpu.max", "2 1\n"}}},
    {"malformed mounts first",
     2,
     "0::/\n",
     "\nnonsense\n - \n1 2 - cgroup2 x y\n" V2_MOUNT,
     {{"cg/cpu.max", "2 1\n"}}},
    {"a v1 mount cut short",
     NO_QUOTA,
     "4:cpu:/\n",
     "31 23 0:27 / /v1 rw - cgroup",
     {{"v1/cpu.cfs_quota_us", "1\n"}, {"v1/cpu.cfs_period_us", "1\n"}}},
};

static void write_file(const char *root, const char *name, const char *text)
{
    if (!text)
        return;
    char path[PATH_MAX];
    ck_assert_int_lt(snprintf(path, sizeof path, "%s/%s", root, name), PATH_MAX);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        ck_assert(access(path, F_OK) == 0 || mkdir(path, S_IRWXU) == 0);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    ck_assert_int_ge(fputs(text, file), 0);
    ck_assert_int_eq(fclose(file), 0);
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *place)
{
    (void)about;
    (void)type;
    (void)place;
    return remove(path);
}

static void check_tree(const tree *fixture)
{
    char root[] = P_tmpdir "/crew-cgroup-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(root));
    write_file(root, "proc/self/cgroup", fixture->cgroups);
    write_file(root, "proc/self/mountinfo", fixture->mounts);
    for (size_t i = 0; i < LENGTH(fixture->files); i++)
        write_file(root, fixture->files[i].path, fixture->files[i].text);
    int cpus = crew__cgroup_cpus(root);
    ck_assert_int_eq(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
    ck_assert_msg(cpus == fixture->cpus, "%s: %d CPUs, not %d", fixture->about, cpus,
                  fixture->cpus);
}

TEST_EACH(the_quota_is_found_in_each_layout, LENGTH(trees)) { check_tree(&trees[_i]); }

static const struct {
    const char *text;
    int cpus;
} quotas[] = {
    {"1000 100000\n", 1},
    {"100000 100000\n", 1},
    {"100001 100000\n", 2},
    {"250000 100000\n", 3},
    {"", NO_QUOTA},
    {"nonsense\n", NO_QUOTA},
    {"100000\n", NO_QUOTA},
    {"100000 0\n", NO_QUOTA},
    {"0 1000\n", NO_QUOTA},
    {"-5 -1\n", NO_QUOTA},
    {"4294967297 1\n", NO_QUOTA},
    {"99999999999999999999999 1\n", NO_QUOTA},
};

TEST_EACH(a_quota_is_rounded_up_or_ignored_if_malformed, LENGTH(quotas))
{
    const char *text = quotas[_i].text;
    check_tree(&(tree){text, quotas[_i].cpus, "0::/\n", V2_MOUNT, {{"cg/cpu.max", text}}});
}

TEST_EACH(an_overlong_group_path_is_ignored, 2)
{
    char line[2 * PATH_MAX] = "0::/";
    memset(line + strlen(line), 'x', _i ? PATH_MAX - 10 : PATH_MAX + 10);
    check_tree(&(tree){"overlong", NO_QUOTA, line, V2_MOUNT, {{"cg/cpu.max", "max 1\n"}}});
}

#ifdef CREW_POSIX_ONLY

TEST(the_count_is_the_cpus_online)
{
    ck_assert_int_eq(crew_cpu_count(), sysconf(_SC_NPROCESSORS_ONLN));
}

#else

TEST(the_count_is_the_smaller_of_affinity_and_quota)
{
    cpu_set_t allowed;
    ck_assert_int_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    int quota = crew__cgroup_cpus("");
    ck_assert_int_eq(crew_cpu_count(), quota < CPU_COUNT(&allowed) ? quota : CPU_COUNT(&allowed));
}

static crew_result read_affinity(void *set)
{
    return sched_getaffinity(0, sizeof(cpu_set_t), set) == 0 ? crew_ok(NULL) : crew_fail(0);
}

TEST(a_pinned_thread_gets_one_worker_pinned_likewise)
{
    cpu_set_t pinned;
    CPU_ZERO(&pinned);
    CPU_SET((size_t)sched_getcpu(), &pinned);
    ck_assert_int_eq(sched_setaffinity(0, sizeof pinned, &pinned), 0);
    ck_assert_int_eq(crew_cpu_count(), 1);
    scene *s = IDLE_SCENE(.workers = 0);
    ck_assert_int_eq(crew_pool_workers(s->pool), 1);
    cpu_set_t inherited;
    assert_ok(call_in_job(s->queue, read_affinity, &inherited));
    ck_assert(CPU_EQUAL(&inherited, &pinned));
    scene_end(s);
}

#endif
