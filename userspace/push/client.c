#include "push/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "push/credentials.h"
#include "push/request.h"

#define MAX_REDIRECTS 5
#define MAX_REPLY 800
#define MAX_RETRY_AFTER HOUR

/* A request that is cut off must be sent again, so a stop leaves it this long. */
#define STOP_GRACE (2 * SECOND)

struct client {
	const struct client_config *config;
	CURL *curl;
	struct curl_slist *headers;
	struct buffer url;
	struct credentials credentials;
	bool was_denied;
	uint64_t started;
	char reply[MAX_REPLY + 1], error[CURL_ERROR_SIZE];
};

/* A part of a URL, to be freed with curl_free(); NULL if it has none or is malformed. */
static char *url_part(const char *url, CURLUPart which)
{
	CURLU *parsed = curl_url();
	char *part = NULL;

	if (parsed && !curl_url_set(parsed, CURLUPART_URL, url, 0))
		(void)curl_url_get(parsed, which, &part, CURLU_DEFAULT_PORT);
	curl_url_cleanup(parsed);
	return part;
}

static bool url_has(const char *url, CURLUPart which)
{
	char *part = url_part(url, which);
	bool has = part != NULL;

	curl_free(part);
	return has;
}

static bool is_same_origin(const char *url, const char *other)
{
	static const CURLUPart parts[] = { CURLUPART_SCHEME, CURLUPART_HOST, CURLUPART_PORT };
	bool same = true;

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		char *left = url_part(url, parts[i]), *right = url_part(other, parts[i]);

		same = same && left && right && !strcasecmp(left, right);
		curl_free(left);
		curl_free(right);
	}
	return same;
}

const char *client_check_url(const char *url)
{
	if (!(text_starts_with(url, "http://") || text_starts_with(url, "https://")) ||
	    !url_has(url, CURLUPART_HOST) || strpbrk(url, "?#"))
		return "give the server's base, such as https://pyroscope.example.org";
	if (url_has(url, CURLUPART_USER) || url_has(url, CURLUPART_PASSWORD))
		return "others can read a password there; put it in a --credentials-file";
	return NULL;
}

static size_t keep_reply(char *data, size_t size, size_t count, void *context)
{
	struct client *client = context;
	size_t used = strlen(client->reply), kept = MIN(size * count, MAX_REPLY - used);

	memcpy(client->reply + used, data, kept);
	client->reply[used + kept] = '\0';
	return size * count;
}

static int check_stop(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
		      curl_off_t sent)
{
	const struct client *client = context;

	(void)to_get, (void)got, (void)to_send, (void)sent;
	return clock_monotonic() - client->started > STOP_GRACE && client->config->should_stop();
}

static bool add_header(struct client *client, const char *header)
{
	struct curl_slist *headers = curl_slist_append(client->headers, header);

	client->headers = headers ?: client->headers;
	return headers != NULL;
}

static bool make_headers(struct client *client)
{
	struct buffer tenant = { 0 };
	bool made = add_header(client, "Content-Type: application/proto") &&
		    add_header(client, "Connect-Protocol-Version: 1") &&
		    add_header(client, "Expect:");

	if (made && client->config->tenant) {
		buffer_printf(&tenant, "X-Scope-OrgID: %s", client->config->tenant);
		made = !tenant.error && add_header(client, tenant.data);
	}
	buffer_free(&tenant);
	return made;
}

#define SET(name, value) curl_easy_setopt(client->curl, CURLOPT_##name, value)

/* The defaults verify certificates and honour the proxy variables. */
static CURLcode configure(struct client *client)
{
	const struct client_config *config = client->config;
	CURLcode code = config->ca_path ? SET(CAINFO, config->ca_path) : CURLE_OK;

	if (config->ca_path)
		(void)SET(CAPATH, NULL);
	return code							      ?:
		       SET(HTTPHEADER, client->headers)			      ?:
		       SET(USERAGENT, "cprof-push/" CPROF_VERSION)	      ?:
		       SET(TIMEOUT_MS, (long)(config->timeout / MILLISECOND)) ?:
		       SET(NOSIGNAL, 1L)				      ?:
		       SET(ERRORBUFFER, client->error)			      ?:
		       SET(WRITEFUNCTION, keep_reply)			      ?:
		       SET(WRITEDATA, client)				      ?:
		       SET(XFERINFOFUNCTION, check_stop)		      ?:
		       SET(XFERINFODATA, client)			      ?:
										SET(NOPROGRESS, 0L);
}

static CURLcode post(struct client *client, const char *url, const struct buffer *body)
{
	const struct credentials *credentials = &client->credentials;
	const char *token = credentials->user ? NULL : credentials->secret;

	*client->reply = *client->error = '\0';
	client->started = clock_monotonic();
	return SET(URL, url)						       ?:
		       SET(HTTPAUTH, token ? CURLAUTH_BEARER : CURLAUTH_BASIC) ?:
		       SET(XOAUTH2_BEARER, token)			       ?:
		       SET(USERNAME, credentials->user)			       ?:
		       SET(PASSWORD, token ? NULL : credentials->secret)       ?:
		       SET(POSTFIELDSIZE_LARGE, (curl_off_t)body->size)	       ?:
		       SET(POSTFIELDS, body->data)			       ?:
		       curl_easy_perform(client->curl);
}

static int set_up(struct client *client)
{
	const struct client_config *config = client->config;
	size_t base = strlen(config->url);

	if (config->ca_path && access(config->ca_path, R_OK))
		return log_error(-errno, "cannot read the --ca-file %s: %m", config->ca_path);
	if (config->credentials_path &&
	    credentials_read(&client->credentials, config->credentials_path))
		return -EINVAL;
	while (config->url[base - 1] == '/')
		base--;
	buffer_printf(&client->url, "%.*s" REQUEST_PATH, (int)base, config->url);
	client->curl = curl_easy_init();
	if (client->url.error || !client->curl || !make_headers(client) || configure(client))
		return log_error(-ENOMEM, "cannot set up libcurl");
	return 0;
}

int client_open(const struct client_config *config, struct client **client)
{
	int err;

	*client = calloc(1, sizeof(**client));
	if (!*client)
		return log_error(-ENOMEM, "out of memory");
	(*client)->config = config;
	err = set_up(*client);
	if (err) {
		client_close(*client);
		*client = NULL;
	}
	return err;
}

void client_close(struct client *client)
{
	if (!client)
		return;
	curl_easy_cleanup(client->curl);
	curl_slist_free_all(client->headers);
	credentials_free(&client->credentials);
	buffer_free(&client->url);
	free(client);
}

static void judge_failure(const struct client *client, CURLcode code, struct answer *answer)
{
	bool untrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
	/* libcurl may quote a proxy's URL, with its password. */
	bool is_safe = *client->error && !strchr(client->error, '@');

	answer->verdict = untrusted ? VERDICT_HOLD : VERDICT_RETRY;
	(void)text_format(
		answer->reason, sizeof(answer->reason), "%s%s",
		is_safe ? client->error : curl_easy_strerror(code),
		untrusted ? "; check the name in --url, or give the server's CA with --ca-file" :
			    "");
}

/* What to mend, for an answer that any profile would get; else NULL. */
static const char *cure_for(const struct client *client, long status)
{
	const char *type = NULL;

	(void)curl_easy_getinfo(client->curl, CURLINFO_CONTENT_TYPE, &type);
	if (status == 401 || status == 403)
		return "check --credentials-file and --tenant";
	if (status == 407)
		return "check the credentials in the proxy variables";
	if (status == 400 && strstr(client->reply, "HTTP request") &&
	    strstr(client->reply, "HTTPS"))
		return "give --url with https://";
	if (status < 200 || status / 100 == 3 || status == 404 || status == 405 || status == 415 ||
	    (status < 300 && type && text_starts_with(type, "text/html")))
		return "check that --url is the base of a Pyroscope server";
	return NULL;
}

static void judge_status(struct client *client, const char *target, struct answer *answer)
{
	const char *cure = cure_for(client, answer->status);
	curl_off_t seconds = 0;
	size_t size = strlen(client->reply);

	if (cure)
		answer->verdict = VERDICT_HOLD;
	else if (answer->status == 408 || answer->status == 429 || answer->status >= 500)
		answer->verdict = VERDICT_RETRY;
	else
		answer->verdict = answer->status < 300 ? VERDICT_ACCEPTED : VERDICT_REFUSED;
	if (!curl_easy_getinfo(client->curl, CURLINFO_RETRY_AFTER, &seconds) && seconds > 0)
		answer->retry_after = MIN((uint64_t)seconds, MAX_RETRY_AFTER / SECOND) * SECOND;
	while (size && strchr(" \r\n", client->reply[size - 1]))
		client->reply[--size] = '\0';
	if (target)
		(void)text_format(client->reply, sizeof(client->reply),
				  "a redirect to %.*s, which is not followed",
				  (int)MIN(strcspn(target, "?"), MAX_REPLY / 2), target);
	else if (*client->reply == '<')
		strcpy(client->reply, "a web page");
	credentials_hide(&client->credentials, client->reply);
	(void)text_format(answer->reason, sizeof(answer->reason), "HTTP %ld%s%s%s%s",
			  answer->status, *client->reply ? ": " : "", client->reply,
			  cure ? "; " : "", cure ?: "");
}

void client_post(struct client *client, const struct buffer *body, struct answer *answer)
{
	const char *url = client->url.data;

	*answer = (struct answer){ 0 };
	/* So that mending the file is enough. */
	if (client->was_denied && client->config->credentials_path)
		(void)credentials_read(&client->credentials, client->config->credentials_path);
	for (int redirects = 0;; redirects++) {
		CURLcode code = post(client, url, body);

		if (code) {
			answer->status = 0;
			judge_failure(client, code, answer);
			return;
		}
		url = NULL;
		(void)curl_easy_getinfo(client->curl, CURLINFO_RESPONSE_CODE, &answer->status);
		(void)curl_easy_getinfo(client->curl, CURLINFO_REDIRECT_URL, &url);
		/* 302 and 303 lead to a page, as for a login, not to another place to post to. */
		if (!url || redirects == MAX_REDIRECTS || answer->status == 302 ||
		    answer->status == 303 || !is_same_origin(url, client->url.data))
			break;
	}
	client->was_denied = answer->status == 401 || answer->status == 403;
	judge_status(client, url, answer);
}
