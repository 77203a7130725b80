#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/options/option.h"
#include "push/pusher.h"
#include "push/stop.h"
#include "store/store_query.h"

#define DEFAULT_STATE_DIR "/var/lib/cprof-push"
#define STATE_NAME "position"

struct settings {
	struct pusher_config pusher;
	struct option_list labels;
	int protocol;
	bool has_pod, quiet;
};

static const struct protocol *const protocols[] = { &pyroscope_protocol, &otlp_protocol };

static const char *protocol_name(size_t index)
{
	return index < ARRAY_SIZE(protocols) ? protocols[index]->name : NULL;
}

static const char *check_label(const char *text, void *field)
{
	(void)field;
	return labelling_check(text);
}

static const char *parse_tenant(const char *text, void *field)
{
	for (const char *at = text; *at; at++)
		if (*at <= ' ' || *at > '~')
			return "give an id of ASCII characters, with no space";
	*(const char **)field = text;
	return *text ? NULL : "give an id";
}

#define FIELD(name) offsetof(struct settings, name)

static const struct option_spec server_options[] = {
	{ "url", 0, OPTION_TEXT, FIELD(pusher.client.url), "URL",
	  .help = "The server's base URL. Required." },
	{ "protocol", 0, OPTION_CHOICE, FIELD(protocol), "NAME",
	  .help = "pyroscope, the default, or otlp: OpenTelemetry's profiles over HTTP, which are alpha.",
	  .choice = protocol_name },
	{ "tenant", 0, OPTION_CUSTOM, FIELD(pusher.client.tenant), "ID",
	  .help = "The tenant, on a server that has several.", .parse = parse_tenant },
	{ "credentials-file", 0, OPTION_TEXT, FIELD(pusher.client.credentials_path), "FILE",
	  .help = "A file with user:password, or a bearer token." },
	{ "ca-file", 0, OPTION_TEXT, FIELD(pusher.client.ca_path), "FILE",
	  .help = "Trust these certificates instead of the system's." },
	{ "rate", 0, OPTION_SIZE, FIELD(pusher.rate), "SIZE",
	  .help = "Send at most this much a second, counted unpacked as the server does. Default 1M.",
	  .min = KIB },
	{ "timeout", 0, OPTION_TIME, FIELD(pusher.client.timeout), "TIME",
	  .help = "Retry a request that takes longer. Default 20s.", .min = MILLISECOND,
	  .max = HOUR },
	{ 0 },
};

static const struct option_spec history_options[] = {
	{ "store", 0, OPTION_TEXT, FIELD(pusher.store_dir), "DIR",
	  .help = "The history. Default " STORE_DEFAULT_DIR "." },
	{ "state", 0, OPTION_TEXT, FIELD(pusher.state_path), "FILE",
	  .help = "Where to keep how far it has sent. Default " DEFAULT_STATE_DIR "/" STATE_NAME
		  "." },
	{ "label", 0, OPTION_LIST, FIELD(labels), "NAME=VALUE",
	  .help = "Add a label to every series. Repeatable. It replaces cprof's own of that name, such as host.",
	  .parse = check_label },
	{ "pod-label", 0, OPTION_FLAG, FIELD(has_pod), NULL,
	  .help = "Send the name of a Kubernetes pod too. Each new pod then makes new series." },
	{ "once", 0, OPTION_FLAG, FIELD(pusher.once), NULL,
	  .help = "Send what there is, then exit. Without it, follow the history." },
	{ "retry-for", 0, OPTION_TIME, FIELD(pusher.retry_for), "TIME",
	  .help = "With --once, give up after failing for this long. Default 1m.",
	  .max = 365 * DAY },
	{ 0 },
};

static const struct option_spec general_options[] = {
	{ "metrics", 0, OPTION_TEXT, FIELD(pusher.metrics_path), "FILE",
	  .help = "Keep counters in this file, in Prometheus text format." },
	{ "config", 0, OPTION_CONFIG, 0, "FILE",
	  .help = "Read `name = value` lines with the long options' names. The command line wins." },
	{ "quiet", 'q', OPTION_FLAG, FIELD(quiet), NULL, .help = "No summary. Warnings stay." },
	{ 0 },
};

static const struct option_section sections[] = {
	{ "Server", server_options, 0 },
	{ "What to send", history_options, 0 },
	{ "General", general_options, 0 },
	{ 0 },
};

static const struct option_command command = {
	.program = "cprof-push",
	.usage = "cprof-push --url URL [OPTIONS]\n",
	.summary = "Send cprof's history to Grafana Pyroscope or an OpenTelemetry Collector.",
	.description =
		"The variables https_proxy, http_proxy, all_proxy and no_proxy are honoured.\n",
	.examples = "cprof-push --url http://localhost:4040 --once --state position\n"
		    "cprof-push --url https://pyroscope.example.org --credentials-file token \\\n"
		    "    --label region=north\n"
		    "cprof-push --url http://localhost:4318 --protocol otlp\n",
	.sections = sections,
};

static int run(struct settings *settings)
{
	struct pusher_config *config = &settings->pusher;
	const char *problem;

	if (!config->client.url)
		return log_error(EXIT_USAGE,
				 "no server: give --url, or set url in the --config file");
	errno = 0;
	problem = client_check_url(config->client.url);
	/* systemd does not start the service again after EXIT_USAGE. */
	if (problem && errno == ENOMEM)
		return log_error(EXIT_FAILURE, "out of memory");
	if (problem)
		return log_error(EXIT_USAGE, "bad --url: %s", problem);
	config->client.protocol = protocols[settings->protocol];
	if (labelling_init(&config->labelling, config->client.protocol,
			   settings->labels.values.items, settings->labels.values.count,
			   settings->has_pod))
		return EXIT_USAGE;
	log_set_quiet(settings->quiet);
	stop_hold_signals();
	return pusher_run(config) ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	struct settings settings = {
		.pusher = { .client = { .timeout = 20 * SECOND, .should_stop = stop_is_requested },
			    .store_dir = STORE_DEFAULT_DIR,
			    .state_path = DEFAULT_STATE_DIR "/" STATE_NAME,
			    .rate = MIB,
			    .retry_for = MINUTE },
	};
	struct option_result result;
	int status = option_parse(&command, argc, argv, &settings, &result);

	if (status == OPTION_CONTINUE)
		status = run(&settings);
	array_free(&settings.labels.values);
	option_result_free(&result);
	return status;
}
