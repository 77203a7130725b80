/* Usage: jvm_host LIBJVM CLASS_PATH_OPTION. Embeds a JVM, and runs a scene of java/Chains.java. */
#include <dlfcn.h>

#include "jni.h"
#include "workload.h"

FRAME static void run_java(jni_env *env)
{
	void *class = JNI(env, JNI_FIND_CLASS, "shop/Chains");
	void *play = JNI(env, JNI_GET_STATIC_METHOD, class, "play", "(Ljava/lang/String;)V");

	if (puts("ready") >= 0 && !fflush(stdout))
		JNI(env, JNI_CALL_STATIC_VOID, class, play, JNI(env, JNI_NEW_STRING, "loops"));
}

int main(int argc, char **argv)
{
	void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL, *vm;
	int (*create)() = library ? (int (*)())dlsym(library, "JNI_CreateJavaVM") : NULL;
	const char *options[][2] = { { argv[argc - 1] }, { "-XX:-UsePerfData" } };
	struct {
		int version, count;
		const void *options;
		char ignores_unknown;
	} arguments = { 0x10008, 2, options, 0 };
	jni_env *env;

	if (!create || create(&vm, &env, &arguments))
		return 2;
	run_java(env);
	return 1;
}
