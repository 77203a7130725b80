#include "push/client.h"

#include <curl/curl.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

#define MAX_REDIRECTS 5
#define MAX_REPLY MIB
#define POLL_MS 1000

/* A request that is cut off must be sent again, so a stop leaves it this long. */
#define STOP_GRACE (2 * SECOND)

/* One request in flight. */
struct transfer {
	CURL *curl; /* made when it is first needed */
	struct answer *answer; /* NULL once that is given */
	unsigned int redirects;
	struct buffer reply;
	char error[CURL_ERROR_SIZE];
};

struct client {
	const struct client_config *config;
	CURLM *multi;
	struct transfer transfers[CLIENT_MAX_POSTS];
	struct curl_slist *headers;
	struct buffer url;
	struct credentials credentials;
	bool was_denied;
	uint64_t started;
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
	struct buffer *reply = context;

	buffer_append(reply, data, MIN(size * count, MAX_REPLY - reply->size));
	return reply->error ? 0 : size * count;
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
	bool made = add_header(client, "Expect:");

	for (const char *const *header = client->config->protocol->headers; *header; header++)
		made = made && add_header(client, *header);
	if (made && client->config->tenant) {
		buffer_printf(&tenant, "X-Scope-OrgID: %s", client->config->tenant);
		made = !tenant.error && add_header(client, tenant.data);
	}
	buffer_free(&tenant);
	return made;
}

#define SET(name, value) (code = code ?: curl_easy_setopt(transfer->curl, CURLOPT_##name, value))

/* The defaults verify certificates and honour the proxy variables. */
static CURLcode configure(struct client *client, struct transfer *transfer,
			  const struct buffer *body)
{
	const struct client_config *config = client->config;
	const struct credentials *credentials = &client->credentials;
	const char *token = credentials->user ? NULL : credentials->secret;
	CURLcode code;

	transfer->curl = transfer->curl ?: curl_easy_init();
	code = transfer->curl ? CURLE_OK : CURLE_OUT_OF_MEMORY;
	if (config->ca_path && !SET(CAINFO, config->ca_path))
		(void)curl_easy_setopt(transfer->curl, CURLOPT_CAPATH, NULL);
	SET(HTTPHEADER, client->headers);
	SET(USERAGENT, "cprof-push/" CPROF_VERSION);
	SET(TIMEOUT_MS, (long)(config->timeout / MILLISECOND));
	SET(NOSIGNAL, 1L);
	SET(ERRORBUFFER, transfer->error);
	SET(WRITEFUNCTION, keep_reply);
	SET(WRITEDATA, &transfer->reply);
	SET(XFERINFOFUNCTION, check_stop);
	SET(XFERINFODATA, client);
	SET(NOPROGRESS, 0L);
	SET(HTTPAUTH, token ? CURLAUTH_BEARER : CURLAUTH_BASIC);
	SET(XOAUTH2_BEARER, token);
	SET(USERNAME, credentials->user);
	SET(PASSWORD, token ? NULL : credentials->secret);
	SET(POSTFIELDSIZE_LARGE, (curl_off_t)body->size);
	return SET(POSTFIELDS, body->data);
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
	buffer_append(&client->url, config->url, base);
	if (!client->url.error && !text_ends_with(client->url.data, config->protocol->path))
		buffer_append_string(&client->url, config->protocol->path);
	client->multi = curl_global_init(CURL_GLOBAL_DEFAULT) ? NULL : curl_multi_init();
	if (client->url.error || !client->multi || !make_headers(client) ||
	    curl_multi_setopt(client->multi, CURLMOPT_MAXCONNECTS, (long)CLIENT_MAX_POSTS))
		return log_error(-ENOMEM, "cannot set up libcurl");
	return 0;
}

int client_open(const struct client_config *config, struct client **client)
{
	int err;

	*client = calloc(1, sizeof(**client));
	if (!*client)
		return log_out_of_memory();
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
	for (size_t i = 0; i < CLIENT_MAX_POSTS; i++) {
		curl_easy_cleanup(client->transfers[i].curl);
		buffer_free(&client->transfers[i].reply);
	}
	curl_multi_cleanup(client->multi);
	curl_slist_free_all(client->headers);
	credentials_free(&client->credentials);
	buffer_free(&client->url);
	free(client);
}

static void fail(struct transfer *transfer, CURLcode code)
{
	answer_from_failure(transfer->answer, code, transfer->error);
	transfer->answer = NULL;
}

/* Unless `code` is a failure. */
static void start(struct client *client, struct transfer *transfer, const char *url, CURLcode code)
{
	*transfer->error = '\0';
	buffer_free(&transfer->reply);
	if (SET(URL, url) || curl_multi_add_handle(client->multi, transfer->curl))
		fail(transfer, code ?: CURLE_OUT_OF_MEMORY);
}

static void finish(struct client *client, struct transfer *transfer, CURLcode code)
{
	const char *url = NULL;
	long status = 0;

	(void)curl_multi_remove_handle(client->multi, transfer->curl);
	if (code) {
		fail(transfer, code);
		return;
	}
	(void)curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
	(void)curl_easy_getinfo(transfer->curl, CURLINFO_REDIRECT_URL, &url);
	/* 302 and 303 lead to a page, as for a login, not to another place to post to. */
	if (url && transfer->redirects++ < MAX_REDIRECTS && status != 302 && status != 303 &&
	    is_same_origin(url, client->url.data)) {
		start(client, transfer, url, CURLE_OK);
		return;
	}
	client->was_denied |= status == 401 || status == 403;
	answer_from_reply(transfer->answer, transfer->curl, &transfer->reply,
			  client->config->protocol, &client->credentials);
	transfer->answer = NULL;
}

static unsigned int in_flight(const struct client *client)
{
	unsigned int posts = 0;

	for (size_t i = 0; i < CLIENT_MAX_POSTS; i++)
		posts |= (unsigned int)(client->transfers[i].answer != NULL) << i;
	return posts;
}

unsigned int client_wait(struct client *client)
{
	int number;
	bool has_failed =
		in_flight(client) && (curl_multi_poll(client->multi, NULL, 0, POLL_MS, NULL) ||
				      curl_multi_perform(client->multi, &number));

	for (CURLMsg *news; (news = curl_multi_info_read(client->multi, &number));) {
		size_t i = 0;

		while (client->transfers[i].curl != news->easy_handle)
			i++;
		finish(client, &client->transfers[i], news->data.result);
	}
	for (size_t i = 0; has_failed && i < CLIENT_MAX_POSTS; i++)
		if (client->transfers[i].answer)
			finish(client, &client->transfers[i], CURLE_OUT_OF_MEMORY);
	return in_flight(client);
}

void client_post(struct client *client, const struct buffer *const *bodies, struct answer *answers,
		 size_t count)
{
	/* So that mending the file is enough. */
	if (client->was_denied && client->config->credentials_path)
		(void)credentials_read(&client->credentials, client->config->credentials_path);
	client->was_denied = false;
	client->started = clock_monotonic();
	for (size_t i = 0; i < count; i++) {
		struct transfer *transfer = &client->transfers[i];

		transfer->answer = &answers[i];
		transfer->redirects = 0;
		start(client, transfer, client->url.data, configure(client, transfer, bodies[i]));
	}
}
