/* The name of a program. Each case has its secrets, and the name must have none. */
#include <criterion/criterion.h>
#include <string.h>

#include "proc/command_line.h"

/* `words` has a space for each NUL, and '~' for a space. With a last '|', it is cut short. */
static enum command_reading expect_name(const char *file, const char *path, const char *words,
					const char *expected)
{
	size_t size = strcspn(words, "|") + !strchr(words, '|');
	struct command_line *command = calloc(1, sizeof(*command) + size);
	char name[PROGRAM_NAME_SIZE];
	enum command_reading reading;

	memcpy(command->file, file, strlen(file));
	memcpy(command->path, path, strlen(path));
	for (size_t i = 0; i < size; i++)
		command->arguments[i] = (char)(words[i] == '~' ? ' ' :
					       words[i] == ' ' ? 0 :
								 words[i]);
	reading = command_line_name(command, sizeof(*command) + size, name);
	cr_expect_str_eq(name, expected, "%s: %s", words, name);
	free(command);
	return reading;
}

#define PYTHON(words, name) expect_name("python3.11", "/bin/python3", "python3 " words, name)
#define JAVA(words, name) expect_name("java", "/bin/java", "/bin/java " words, name)
#define NODE(words, name) expect_name("node", "/bin/node", "node " words, name)

Test(command_line, a_program_has_the_name_that_it_was_started_by)
{
	expect_name("redis-check-rdb", "/bin/redis-server", "redis-server~*:6379", "redis-server");
	expect_name("nginx", "/sbin/nginx", "nginx:~worker~process", "nginx");
	expect_name("chrome", "/proc/self/exe", "/proc/self/exe --type=secret", "chrome");
	expect_name("app", "", "secret", "app");
}

Test(command_line, python_has_its_script_or_module)
{
	PYTHON("/srv/app.py secret", "python3 app.py");
	PYTHON("-uB -W secret -Xsecret -OX secret --check-hash-based-pycs x app.py",
	       "python3 app.py");
	PYTHON("-m http.server secret", "python3 http.server");
	PYTHON("-Bmhttp.server secret", "python3 http.server");
	PYTHON("-- -odd.py", "python3 -odd.py");
	PYTHON("/srv/shop/ secret", "python3 shop");
	PYTHON("-c secret secret.py", "python3");
	PYTHON("-Sucsecret secret.py", "python3");
	PYTHON("- secret", "python3");
	PYTHON("--new-option secret app.py", "python3");
}

Test(command_line, java_has_its_jar_or_class)
{
	JAVA("-Xmx1g -Dkey=secret -cp secret.jar com.shop.Main secret", "java com.shop.Main");
	JAVA("--add-opens a/b=c --class-path=x -p y Main", "java Main");
	JAVA("-jar -Dkey=secret /srv/shop.jar secret", "java shop.jar");
	JAVA("-m shop/com.shop.Main secret", "java com.shop.Main");
	JAVA("--module=shop secret", "java shop");
	JAVA("@options secret", "java");
	JAVA("@options -m secret", "java");
	JAVA("@options --module=secret", "java");
	JAVA("@options -jar secret", "java");
	JAVA("@options -jar shop.jar", "java shop.jar");
	JAVA("--new-option secret Main", "java");
}

Test(command_line, node_has_its_script)
{
	NODE("--max-old-space-size=99 -r secret.js --title secret server.js secret",
	     "node server.js");
	NODE("--enable-source-maps --no-warnings dist/main", "node main");
	NODE("--snapshot-blob=a secret", "node");
	NODE("-e secret secret.js", "node");
	NODE("--eval=secret secret.js", "node");
	NODE("--new-option secret server.js", "node");
}

Test(command_line, shells_and_other_interpreters_have_their_scripts)
{
	expect_name("bash", "/etc/backup", "/bin/bash -eo pipefail /etc/backup secret",
		    "bash backup");
	expect_name("bash", "/bin/bash", "bash -oe secret job", "bash job");
	expect_name("bash", "/bin/bash", "bash +c secret", "bash");
	expect_name("dash", "/bin/sh", "sh -ec secret secret", "dash");
	expect_name("bash", "/bin/bash", "bash -s secret", "bash");
	expect_name("perl", "/bin/perl", "perl -w munin secret", "perl munin");
	expect_name("ruby3.1", "/bin/ruby", "ruby -e secret", "ruby3");
}

Test(command_line, a_title_is_no_script)
{
	cr_expect_eq(expect_name("python3.11", "/venv/bin/gunicorn", "gunicorn:~[secret] secret",
				 "python3 gunicorn"),
		     COMMAND_REWRITTEN);
	expect_name("node", "/bin/node", "secret secret", "node");
	expect_name("node", "/bin/node", "node~secret secret", "node");
}

Test(command_line, half_a_word_is_none)
{
	cr_expect_eq(JAVA("-cp a.jar:b.j|", "java"), COMMAND_CUT_SHORT);
	cr_expect_eq(PYTHON("-m http.se|", "python3"), COMMAND_CUT_SHORT);
	cr_expect_eq(PYTHON("app.py secr|", "python3 app.py"), COMMAND_NAMED);
}
