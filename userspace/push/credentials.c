#include "push/credentials.h"

#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define MAX_FILE (16 * KIB)
#define BOM "\xef\xbb\xbf"
#define SPACE " \t\r\n"
#define BASIC "Basic "
#define BEARER "Bearer "
#define BASE64 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/="

/* The part of a secret that gives it away, where the text that repeats it was cut. */
#define TELLING_PREFIX 16

static bool parse(struct credentials *credentials)
{
	char *line = credentials->file.data, *end = line + credentials->file.size, *colon;

	line += text_starts_with(line, BOM) ? strlen(BOM) : 0;
	line += strspn(line, SPACE);
	while (end > line && end[-1] && strchr(SPACE, end[-1]))
		*--end = '\0';
	for (const char *at = line; at < end; at++)
		if ((unsigned char)*at < ' ')
			return false;
	colon = strchr(line, ':');
	if (text_starts_with(line, BEARER)) {
		line += strlen(BEARER);
	} else if (colon) {
		*colon = '\0';
		credentials->user = line;
		line = colon + 1;
	}
	credentials->secret = line;
	return credentials->user || *line;
}

int credentials_read(struct credentials *credentials, const char *path)
{
	struct credentials fresh = { 0 };
	int err = file_read(path, MAX_FILE, &fresh.file);

	if (err)
		log_error(err, "cannot read the credentials in %s: %s", path, strerror(-err));
	else if (!parse(&fresh))
		err = log_error(-EINVAL, "%s must hold one line: user:password, or a bearer token",
				path);
	credentials_free(err ? &fresh : credentials);
	if (!err)
		*credentials = fresh;
	return err;
}

void credentials_hide(const struct credentials *credentials, char *text)
{
	const char *secret = credentials->secret;
	size_t size = secret ? strlen(secret) : 0;

	for (char *at = text; secret && *at; at++) {
		size_t same = 0;

		if (text_starts_with(at, BASIC))
			memset(at + strlen(BASIC), '*', strspn(at + strlen(BASIC), BASE64));
		while (same < size && at[same] == secret[same])
			same++;
		if (same >= MIN(size, TELLING_PREFIX))
			memset(at, '*', same);
	}
}

void credentials_free(struct credentials *credentials)
{
	if (credentials->file.data)
		explicit_bzero(credentials->file.data, credentials->file.size);
	buffer_free(&credentials->file);
	*credentials = (struct credentials){ 0 };
}
