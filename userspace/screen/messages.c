#include "screen/messages.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define KEPT (64 * KIB)
#define DROPPED "[earlier lines were dropped]\n"

static struct stream {
	int pipe[2];
	size_t size, checked; /* the lines before `checked` are whole, and all differ */
	char text[2 * KEPT + 1];
} streams[MESSAGES_KINDS];

static int real_stderr = -1;
static size_t line_count;

int messages_open(void)
{
	for (enum messages_kind kind = 0; kind < MESSAGES_KINDS; kind++)
		if (pipe2(streams[kind].pipe, O_CLOEXEC) ||
		    fcntl(streams[kind].pipe[0], F_SETFL, O_NONBLOCK))
			return -errno;
	real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (real_stderr < 0 || dup2(streams[MESSAGES_LOG].pipe[1], STDERR_FILENO) < 0)
		return -errno;
	log_defer();
	return 0;
}

int messages_leave_to_parent(void)
{
	for (enum messages_kind kind = 0; kind < MESSAGES_KINDS; kind++)
		file_close(&streams[kind].pipe[0]);
	if (!isatty(real_stderr))
		return real_stderr;
	file_close(&real_stderr);
	return streams[MESSAGES_OUTPUT].pipe[1];
}

int messages_fd(enum messages_kind kind)
{
	return streams[kind].pipe[0];
}

static void cut(struct stream *stream, size_t start, size_t size)
{
	memmove(stream->text + start, stream->text + start + size, stream->size - start - size + 1);
	stream->size -= size;
}

static bool read_stream(struct stream *stream)
{
	ssize_t size;

	if (stream->size > KEPT + KEPT / 2) {
		size_t old = stream->size - KEPT;
		const char *end = strchr(stream->text + old, '\n');

		old = end ? (size_t)(end + 1 - stream->text) : old;
		cut(stream, 0, old - strlen(DROPPED));
		memcpy(stream->text, DROPPED, sizeof(DROPPED) - 1);
		stream->checked = MAX(stream->checked, old) - old + strlen(DROPPED);
	}
	size = read(stream->pipe[0], stream->text + stream->size, 2 * KEPT - stream->size);
	for (ssize_t i = 0; i < size; i++, stream->size++)
		if (!stream->text[stream->size] || stream->text[stream->size] == '\t')
			stream->text[stream->size] = ' ';
	stream->text[stream->size] = '\0';
	return size > 0;
}

/* Each query of a history would repeat its warnings. */
static void drop_repeats(struct stream *log)
{
	const char *end;

	while ((end = strchr(log->text + log->checked, '\n'))) {
		size_t size = end + 1 - (log->text + log->checked);

		if (memmem(log->text, log->checked, log->text + log->checked, size)) {
			cut(log, log->checked, size);
		} else {
			log->checked += size;
			line_count++;
		}
	}
}

bool messages_read(void)
{
	size_t old_count = line_count;

	read_stream(&streams[MESSAGES_OUTPUT]);
	while (read_stream(&streams[MESSAGES_LOG])) {
		drop_repeats(&streams[MESSAGES_LOG]);
		log_catch_up();
	}
	return line_count != old_count;
}

size_t messages_count(void)
{
	return line_count;
}

const char *messages_text(enum messages_kind kind)
{
	return streams[kind].text;
}

void messages_close(void)
{
	if (real_stderr < 0)
		return;
	dup2(real_stderr, STDERR_FILENO);
	file_close(&real_stderr);
	for (struct stream *stream = streams; stream < streams + MESSAGES_KINDS; stream++) {
		read_stream(stream);
		read_stream(stream);
		for (char *line = stream->text, *end; line < stream->text + stream->size;
		     line = end + 1) {
			size_t size;

			end = strchrnul(line, '\n');
			size = text_make_printable(line, end - line);
			line[size] = '\n';
			(void)file_write_all(STDERR_FILENO, line, size + 1);
		}
	}
}
