/* The native method of java/Chains.java, which calls Java again. */
#include "jni.h"
#include "workload.h"

FRAME static long call_back(jni_env *env, void *class, long value)
{
	static void *inward;

	inward = inward ?: JNI(env, JNI_GET_STATIC_METHOD, class, "inward", "(J)J");
	spin(500);
	return (long)JNI(env, JNI_CALL_STATIC_LONG, class, inward, value) + 1;
}

FRAME long Java_shop_Chains_outward(jni_env *env, void *class, long value)
{
	return call_back(env, class, value) + 1;
}
