# A 32-bit program that needs no library: it counts, then reads zeros, then exits.
	.text
	.globl _start
	.type _start, @function
_start:
	mov $5, %eax # open
	mov $path, %ebx
	xor %ecx, %ecx
	int $0x80
	mov %eax, %ebx
	mov $2000, %esi
1:	mov $200000, %ecx
2:	dec %ecx
	jnz 2b
	mov $3, %eax # read
	mov $buffer, %ecx
	mov $0x100000, %edx
	int $0x80
	dec %esi
	jnz 1b
	mov $1, %eax # exit
	xor %ebx, %ebx
	int $0x80
	.size _start, . - _start

	.section .rodata
path:	.asciz "/dev/zero"
	.lcomm buffer, 0x100000
