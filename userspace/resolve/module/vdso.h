/* The vDSO: the small library that the kernel maps into every process. */
#pragma once

/* A memfd with a copy of ours, which every 64-bit process shares; or a negative errno. */
int vdso_copy(void);
