/*
 * The kernel's types, with only the fields that bpf/ reads. libbpf relocates each access against
 * the running kernel's BTF, so neither order nor size matters, and a build needs no BTF.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>

#define TASK_RUNNING 0x0
#define TASK_INTERRUPTIBLE 0x1
#define TASK_DEAD 0x80

#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_FORKNOEXEC 0x40
#define PF_USER_WORKER 0x4000 /* from 6.4; before that, a flag that came and went */
#define PF_KTHREAD 0x200000

#define MAX_PID_NS_LEVEL 32

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#if defined(CPROF_ARCH_x86_64)
#include "vmlinux/x86_64.h"
#elif defined(CPROF_ARCH_aarch64)
#include "vmlinux/arm64.h"
#endif

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct mnt_namespace {
	struct ns_common ns;
};

struct nsproxy {
	struct mnt_namespace *mnt_ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

typedef struct {
	unsigned int val;
} kuid_t;

struct cred {
	kuid_t euid;
};

struct mm_struct {
	unsigned long start_stack, end_code, end_data, arg_start, arg_end, env_end;
	struct file *exe_file;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct dentry *d_parent;
	struct qstr d_name;
};

struct vfsmount {
	struct dentry *mnt_root;
};

struct mount {
	struct mount *mnt_parent;
	struct dentry *mnt_mountpoint;
	struct vfsmount mnt;
};

struct path {
	struct vfsmount *mnt;
	struct dentry *dentry;
};

struct file {
	struct inode *f_inode;
	struct path f_path;
	void *private_data;
};

struct fdtable {
	unsigned int max_fds;
	struct file **fd;
};

struct files_struct {
	struct fdtable *fdt;
};

struct sock_common {
	unsigned char skc_state;
};

struct sock {
	struct sock_common __sk_common;
};

struct socket {
	struct file *file;
	struct sock *sk;
};

struct fs_struct {
	struct path root, pwd;
};

struct signal_struct {
	int nr_threads;
};

struct kernfs_node {
	const char *name;
	__u64 id;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};

struct css_set {
	struct cgroup *dfl_cgrp;
};

struct restart_block {
	struct {
		__u32 *uaddr;
		__u32 flags;
	} futex;
};

struct thread_info {
	__u32 cpu;
};

struct task_struct {
	struct thread_info thread_info;
	unsigned int __state;
	unsigned int flags;
	int on_cpu;
	unsigned int in_execve : 1;
	struct restart_block restart_block;
	int pid, tgid;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	struct mm_struct *mm;
	unsigned long nvcsw, nivcsw;
	__u64 start_time;
	__u64 self_exec_id;
	const struct cred *cred;
	char comm[16];
	struct fs_struct *fs;
	struct files_struct *files;
	struct signal_struct *signal;
	struct nsproxy *nsproxy;
	struct css_set *cgroups;
	struct thread_struct thread;
};

/* Exists from 6.4, as PF_USER_WORKER does. */
struct kernel_clone_args {
	__u32 user_worker : 1;
};

struct hrtimer {
	__s64 _softexpires;
};

struct hw_perf_event {
	struct hrtimer hrtimer;
};

struct perf_event {
	struct hw_perf_event hw;
	__u64 id;
};

/* What the context of a perf event's program really points to. */
struct bpf_perf_event_data_kern {
	struct perf_event *event;
};

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop
