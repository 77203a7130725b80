/* The little of JNI that the workloads need. Its specification fixes each function's place. */
#pragma once

typedef void *(**jni_env)();

#define JNI_FIND_CLASS 6
#define JNI_GET_STATIC_METHOD 113
#define JNI_CALL_STATIC_LONG 132
#define JNI_CALL_STATIC_VOID 141
#define JNI_NEW_STRING 167

#define JNI(env, function, ...) (*(env))[function](env, __VA_ARGS__)
