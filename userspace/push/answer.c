#include "push/answer.h"

#include "base/clock.h"
#include "base/text.h"

#define MAX_MESSAGE 800
#define MAX_RETRY_AFTER HOUR

void answer_from_failure(struct answer *answer, CURLcode code, const char *error)
{
	bool untrusted = code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE;
	/* libcurl may quote a proxy's URL, with its password. */
	bool is_safe = *error && !strchr(error, '@');

	*answer = (struct answer){ .verdict = untrusted ? VERDICT_HOLD : VERDICT_RETRY };
	(void)text_format(
		answer->reason, sizeof(answer->reason), "%s%s",
		is_safe ? error : curl_easy_strerror(code),
		untrusted ? "; check the name in --url, or give the server's CA with --ca-file" :
			    "");
}

/* What to mend, for an answer that any profile would get; else NULL. */
static const char *cure_for(const struct protocol *protocol, long status, const char *type,
			    const char *message)
{
	if (status == 401 || status == 403)
		return "check --credentials-file and --tenant";
	if (status == 407)
		return "check the credentials in the proxy variables";
	if (status == 400 && strstr(message, "HTTP request") && strstr(message, "HTTPS"))
		return "give --url with https://";
	if (status < 200 || status / 100 == 3 || status == 404 || status == 405 || status == 415 ||
	    (status < 300 && text_starts_with(type, "text/html")))
		return protocol->wrong_url;
	return NULL;
}

static void word_message(char message[MAX_MESSAGE + 1], struct reader text, const char *target)
{
	size_t size = MIN(text.size, MAX_MESSAGE);

	while (size && strchr(" \r\n", text.data[size - 1]))
		size--;
	if (target)
		(void)text_format(message, MAX_MESSAGE, "a redirect to %.*s, which is not followed",
				  (int)MIN(strcspn(target, "?"), MAX_MESSAGE / 2), target);
	else if (size && *text.data == '<')
		strcpy(message, "a web page");
	else if (size)
		*(char *)mempcpy(message, text.data, size) = '\0';
}

void answer_from_reply(struct answer *answer, CURL *curl, const struct buffer *reply,
		       const struct protocol *protocol, const struct credentials *credentials)
{
	const char *type = NULL, *target = NULL, *cure;
	char message[MAX_MESSAGE + 1] = "";
	curl_off_t seconds = 0;
	struct remark remark;
	long status = 0;

	(void)curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
	(void)curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
	(void)curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &target);
	(void)curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
	*answer = (struct answer){
		.status = status,
		.retry_after = MIN((uint64_t)MAX(seconds, 0), MAX_RETRY_AFTER / SECOND) * SECOND,
	};
	remark = protocol->read_reply(reader_of(reply->data, reply->size), status / 100 == 2);
	word_message(message, remark.message, target);
	/* A gateway may say "OK" in plain text. Protobuf that is damaged may hide a rejection. */
	if (status / 100 == 2 && remark.is_unreadable) {
		remark.rejects = type && strstr(type, "protobuf");
		strcpy(message, remark.rejects ? "the answer cannot be read" : "");
	}
	cure = cure_for(protocol, status, type ?: "", message);
	if (cure)
		answer->verdict = VERDICT_HOLD;
	else if (status == 408 || status == 429 || status >= 500)
		answer->verdict = VERDICT_RETRY;
	else if (status >= 300 || remark.rejects)
		answer->verdict = VERDICT_REFUSED;
	credentials_hide(credentials, message);
	if (answer->verdict != VERDICT_ACCEPTED || *message)
		(void)text_format(answer->reason, sizeof(answer->reason), "HTTP %ld%s%s%s%s%s",
				  status, remark.rejects ? ", but rejected" : "",
				  *message ? ": " : "", message, cure ? "; " : "", cure ?: "");
}
