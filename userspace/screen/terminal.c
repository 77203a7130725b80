#include "screen/terminal.h"

#define NCURSES_WIDECHAR 1

#include <curses.h>
#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "screen/messages.h"

#undef columns /* a macro of term.h */

#define ESCAPE_DELAY_MS 50
#define GRACE_SECONDS 1

struct terminal terminal;

static const struct look {
	short foreground, background;
	attr_t with_colour, without;
} looks[STYLE_COUNT] = {
	[STYLE_PLAIN] = { -1, -1, A_NORMAL, A_NORMAL },
	[STYLE_BOLD] = { -1, -1, A_BOLD, A_BOLD },
	[STYLE_HEADING] = { COLOR_BLACK, COLOR_GREEN, A_NORMAL, A_UNDERLINE },
	[STYLE_CURSOR] = { -1, -1, A_REVERSE, A_REVERSE },
	[STYLE_WARNING] = { COLOR_RED, -1, A_BOLD, A_BOLD },
	[STYLE_MATCH] = { COLOR_WHITE, COLOR_MAGENTA, A_BOLD, A_BOLD | A_UNDERLINE },
	[STYLE_BAR] = { COLOR_GREEN, -1, A_NORMAL, A_NORMAL },
	[STYLE_CHOSEN_BAR] = { COLOR_MAGENTA, -1, A_BOLD, A_BOLD },
	[STYLE_NATIVE_BOX] = { COLOR_BLACK, COLOR_YELLOW, A_NORMAL, A_NORMAL },
	[STYLE_KERNEL_BOX] = { COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_NORMAL },
	[STYLE_RUNTIME_BOX] = { COLOR_BLACK, COLOR_GREEN, A_NORMAL, A_NORMAL },
	[STYLE_OTHER_BOX] = { COLOR_WHITE, COLOR_BLUE, A_NORMAL, A_NORMAL },
};

static FILE *keyboard;
static struct termios old_modes;
static char leaving[256]; /* what endwin() would write, which a signal handler can't call */
static pid_t owner;
static volatile sig_atomic_t ending, is_open, has_alarm, run_group;

static void end_at_once(int number)
{
	sigset_t alarm_only;

	if (getpid() == owner) {
		if (run_group)
			kill(-run_group, SIGTERM);
		/* The terminal may not take any output. */
		(void)signal(SIGALRM, SIG_DFL);
		sigemptyset(&alarm_only);
		sigaddset(&alarm_only, SIGALRM);
		sigprocmask(SIG_UNBLOCK, &alarm_only, NULL);
		alarm(GRACE_SECONDS);
		if (is_open && !isendwin()) {
			tcsetattr(STDOUT_FILENO, TCSANOW, &old_modes);
			(void)file_write_all(STDOUT_FILENO, leaving, strlen(leaving));
		}
		messages_close();
	}
	number = ending ?: number;
	(void)signal(number, SIG_DFL);
	(void)raise(number);
}

/* The alarm is for a long query, a terminal that has stalled, or a command that does not end. */
static void end_soon(int number)
{
	/* After Ctrl-Z, going on would touch the terminal, and so stop the process again. */
	if (is_open && isendwin())
		end_at_once(number);
	if (!has_alarm)
		alarm(GRACE_SECONDS);
	has_alarm = true;
	ending = number;
}

static void catch_signals(void)
{
	static char stack[64 * KIB];
	static const int harmless[] = { SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN,
					SIGTTOU, SIGURG,  SIGWINCH };

	owner = getpid();
	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) }, NULL);
	(void)signal(SIGXFSZ, SIG_IGN);
	(void)signal(SIGALRM, SIG_DFL);
	for (int number = 1; number < NSIG; number++) {
		bool is_polite = number == SIGINT || number == SIGTERM || number == SIGHUP;
		struct sigaction action;
		bool skips = sigaction(number, NULL, &action) || action.sa_handler == SIG_IGN;

		for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
			skips |= number == harmless[i];
		action = (struct sigaction){ .sa_handler = is_polite ? end_soon : end_at_once,
					     .sa_flags = SA_ONSTACK | SA_RESTART };
		if (!skips)
			sigaction(number, &action, NULL);
	}
}

static const char *capability(const char *name)
{
	return tigetstr(name) ?: "";
}

int terminal_check(void)
{
	int found;

	keyboard = isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "re");
	if (!keyboard || tcgetattr(STDOUT_FILENO, &old_modes))
		return log_error(-errno, "can't read keys (%s): run cprof top on a terminal",
				 strerror(errno));
	if (setupterm(NULL, STDOUT_FILENO, &found) != OK || !*capability("cup"))
		return log_error(
			-ENOTTY,
			"TERM=%.64s names no known terminal with a full screen: set it to one such as xterm, or use 'cprof report -f top'",
			getenv("TERM") ?: "");
	del_curterm(cur_term);
	return 0;
}

int terminal_open(void)
{
	const char *no_colour = getenv("NO_COLOR");
	struct termios modes;

	(void)setlocale(LC_CTYPE, "");
	catch_signals();
	if (!newterm(NULL, stdout, keyboard))
		return log_error(-ENOMEM, "out of memory for the screen");
	(void)text_format(leaving, sizeof(leaving), "%s%s%s%s%s\r", capability("sgr0"),
			  capability("op"), capability("cnorm"), capability("rmkx"),
			  capability("rmcup"));
	is_open = true;
	cbreak();
	noecho();
	nonl();
	/* Ctrl-S would only look like a hang. */
	if (!tcgetattr(STDOUT_FILENO, &modes)) {
		modes.c_iflag &= ~IXON;
		tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
		def_prog_mode();
	}
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	set_escdelay(ESCAPE_DELAY_MS);
	typeahead(-1);
	curs_set(0);
	terminal = (struct terminal){ LINES, COLS, !strcmp(nl_langinfo(CODESET), "UTF-8"),
				      !(no_colour && *no_colour) && has_colors() &&
					      start_color() == OK && use_default_colors() == OK };
	for (short style = 1; terminal.has_colour && style < STYLE_COUNT; style++)
		init_pair(style, looks[style].foreground, looks[style].background);
	return 0;
}

void terminal_close(void)
{
	if (is_open)
		endwin();
	is_open = false;
	alarm(0);
	has_alarm = false;
}

void terminal_set_group(int group)
{
	run_group = group;
}

int terminal_signal(void)
{
	return ending;
}

/* The bytes of a key that the terminal's description lacks would pass for several keys. */
static int read_key(void)
{
	int key = getch(), next = key == '\033' ? getch() : ERR;

	if (next != '[' && next != 'O') {
		if (next != ERR)
			ungetch(next);
		return key;
	}
	do
		next = getch();
	while (next >= ' ' && next < '@');
	return 0;
}

int terminal_wait(struct pollfd *watches, size_t count, uint64_t deadline)
{
	int timeout = clock_timeout_ms(deadline), key = read_key();
	struct timespec time = { timeout / 1000, timeout % 1000 * (long)MILLISECOND };
	sigset_t racing, usual;

	sigemptyset(&racing);
	sigaddset(&racing, SIGWINCH);
	sigaddset(&racing, SIGINT);
	sigaddset(&racing, SIGTERM);
	watches[0] = (struct pollfd){ .fd = fileno(keyboard), .events = POLLIN };
	sigprocmask(SIG_BLOCK, &racing, &usual);
	key = key == ERR ? read_key() : key;
	if (key == ERR && !ending)
		(void)ppoll(watches, count, timeout < 0 ? NULL : &time, &usual);
	sigprocmask(SIG_SETMASK, &usual, NULL);
	terminal.rows = LINES;
	terminal.columns = COLS;
	if (ending || watches[0].revents & (POLLHUP | POLLERR | POLLNVAL))
		return TERMINAL_ENDED;
	return key == ERR ? TERMINAL_NO_KEY : key;
}

void terminal_begin(void)
{
	erase();
}

void terminal_show(void)
{
	refresh();
}

/* A character that takes no column would join its neighbour, and could hide what a name is. */
static const char *take_character(const char *text, wchar_t *shown, int *width)
{
	uint32_t character = 0;
	size_t length = text_decode(text, strnlen(text, 4), &character);

	*shown = (wchar_t)character;
	*width = character < 0x80 ? 1 : terminal.has_utf8 ? wcwidth(*shown) : 0;
	if (!length || text_is_control(character) || *width < 1) {
		*shown = '?';
		*width = 1;
	}
	return text + MAX(length, 1);
}

/* Where the line ends, or stops fitting. */
static const char *fit(const char *text, int width)
{
	while (*text && *text != '\n') {
		wchar_t shown;
		int own;
		const char *next = take_character(text, &shown, &own);

		width -= own;
		if (width < 0)
			break;
		text = next;
	}
	return text;
}

static int put(int row, int column, enum style style, const char *text, const char *end)
{
	if (move(row, column) == ERR)
		return column;
	attr_set(terminal.has_colour ? looks[style].with_colour : looks[style].without,
		 terminal.has_colour ? style : 0, NULL);
	while (text < end) {
		wchar_t shown;
		int width;

		text = take_character(text, &shown, &width);
		if (shown < 0x80)
			addch(shown);
		else
			addnwstr(&shown, 1);
		column += width;
	}
	return column;
}

int terminal_put(int row, int column, int width, enum style style, const char *text)
{
	const char *end, *mark = terminal_cut_mark();

	width = MIN(width, terminal.columns - column);
	end = fit(text, width);
	if (!*end || *end == '\n' || width < 1)
		return put(row, column, style, text, end);
	column = put(row, column, style, text, fit(text, width - 1));
	return put(row, column, style, mark, mark + strlen(mark));
}

const char *terminal_put_wrapped(int row, enum style style, const char *text)
{
	const char *end = fit(text, MAX(terminal.columns, 2));

	if (*end && *end != '\n')
		end = memrchr(text + 1, ' ', end - text) ?: end;
	put(row, 0, style, text, end);
	return end + (*end == '\n' || *end == ' ');
}

void terminal_fill(int row, int column, int width, enum style style, const char *character)
{
	const char *end = character + strlen(character);

	for (int at = column; at < MIN(column + width, terminal.columns); at++)
		put(row, at, style, character, end);
}

void terminal_say(const char *text)
{
	terminal_fill(terminal.rows - 1, 0, terminal.columns, STYLE_CURSOR, " ");
	terminal_put(terminal.rows - 1, 0, terminal.columns, STYLE_CURSOR, text);
	refresh();
}
