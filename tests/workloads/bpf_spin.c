/*
 * Spends its time in BPF programs, which it attaches to nothing. It obeys lines, and prints "done":
 *
 *   load NAME     loads a program in place of the one before
 *   run SECONDS   runs it over and over
 */
#include <linux/bpf.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

#define LENGTH 1000

static int load(const char *name)
{
	static struct bpf_insn code[LENGTH];
	static union bpf_attr attr;

	/* It starts from the packet's length, so that no JIT or emulator can fold it away. */
	code[0] = (struct bpf_insn){ .code = BPF_LDX | BPF_MEM | BPF_W, .src_reg = BPF_REG_1 };
	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_DIV | BPF_K, .imm = 3 };
	code[LENGTH - 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = LENGTH;
	attr.license = (uintptr_t) "BSD";
	if (snprintf(attr.prog_name, sizeof(attr.prog_name), "%.15s", name) < 0)
		return -1;
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

static int run(int program, double seconds)
{
	static const char packet[64];
	static union bpf_attr attr;

	attr.test.prog_fd = program;
	attr.test.data_in = (uintptr_t)packet;
	attr.test.data_size_in = sizeof(packet);
	attr.test.repeat = 200;
	FOR_CPU_SECONDS(seconds)
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr)))
			return -1;
	return 0;
}

int main(void)
{
	int program = -1;
	char line[128];

	while (fgets(line, sizeof(line), stdin)) {
		const char *argument = line + strcspn(line, " ") + 1;

		line[strcspn(line, "\n")] = '\0';
		if (line[0] == 'l') {
			/* The kernel frees a program late; after that, the next takes its place. */
			if (program >= 0 && !close(program))
				usleep(200000);
			program = load(argument);
		} else if (run(program, strtod(argument, NULL))) {
			return 1;
		}
		if (program < 0 || puts("done") < 0 || fflush(stdout))
			return 1;
	}
	return 0;
}
