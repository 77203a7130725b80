/* Tells the service manager how cprof is doing, as sd_notify(3) describes. */
#pragma once

#include "base/macros.h"

/* Does nothing without NOTIFY_SOCKET, and never blocks. */
void notify_send(const char *format, ...) PRINTF_LIKE(1);
