package shop;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.security.MessageDigest;
import java.util.function.LongUnaryOperator;

/** Usage: shop.Chains SCENE [LIBRARY]. Repeats a scene whose calls are known, until it is killed. */
public class Chains {
    static volatile long sink;
    static final int[] NUMBERS = new int[4096];

    interface Item {
        long price(long x);
    }

    abstract static class Goods implements Item {
        abstract long weight(long x);
    }

    static class Book extends Goods {
        public long price(long x) { return tax(x) + 1; }
        long weight(long x) { return x ^ 3; }
    }

    static class Lamp extends Goods {
        public long price(long x) { return x * 5; }
        long weight(long x) { return many(x, 1, 2, 3, 4, 5, 6, 7, 8.5, "") + 2; }
    }

    static class Desk extends Goods {
        public synchronized long price(long x) { return x - 7; }
        long weight(long x) { return down((int) x & 7); }
    }

    static final Goods[] GOODS = {new Book(), new Lamp(), new Desk()};
    static final Object[] SHELF = new Object[1 << 14];

    static long tax(long x) { return x * 31 >>> 3; }

    static long many(long a, int b, int c, int d, int e, int f, int g, int h, double i, String j) {
        return a + b + c + d + e + f + g + h + (long) i + j.length();
    }

    static long down(int depth) { return depth == 0 ? 1 : down(depth - 1) + depth; }

    static long total(long x) {
        for (Item item : GOODS)
            x += item.price(x);
        for (Goods goods : GOODS)
            x += goods.weight(x);
        return x;
    }

    /** Makes the collector work, and runs its barriers. */
    static long store(long x) {
        Object old = SHELF[(int) (x >>> 7) & SHELF.length - 1];
        SHELF[(int) x & SHELF.length - 1] = new long[4];
        return old instanceof Item ? 1 : 2;
    }

    static long apply(LongUnaryOperator operator, long x) { return operator.applyAsLong(x); }

    static void calls() {
        long x = sink;
        for (int i = 0; i < 1000; i++)
            x += total(x) + store(x + i) + apply(y -> tax(y), x);
        sink = x;
    }

    /** It never returns, so only on-stack replacement can compile it. */
    static void loops() {
        for (long x = 1; ; sink = x)
            for (int i = 0; i < 100000; i++)
                x = x * 6364136223846793005L + NUMBERS[i & 4095];
    }

    static void copy() { System.arraycopy(NUMBERS, 0, NUMBERS, 1, 4000); }

    static void clock() {
        for (int i = 0; i < 10; i++)
            sink += System.nanoTime();
    }

    static void sine() {
        for (int i = 0; i < 10; i++)
            sink += (long) Math.sin(sink & 1023);
    }

    static void remainder() {
        for (int i = 0; i < 10; i++)
            sink += (long) ((sink & 1023) * 1e5 % 1.7);
    }

    static MessageDigest digest;

    static void hash() throws Exception {
        if (digest == null)
            digest = MessageDigest.getInstance("SHA-512");
        digest.update(new byte[128]);
    }

    static void fail() { throw new IllegalStateException(); }

    static MethodHandle handle;

    static void link() throws Throwable {
        if (handle == null)
            handle = MethodHandles.lookup().findStatic(
                    Chains.class, "tax", MethodType.methodType(long.class, long.class));
        for (int i = 0; i < 50; i++)
            sink = (long) handle.invokeExact(sink + i);
    }

    static void stubs() throws Throwable {
        link();
        copy();
        clock();
        sine();
        remainder();
        hash();
        try {
            if (sink % 16 == 0)
                fail();
        } catch (IllegalStateException error) {
            sink++;
        }
    }

    static native long outward(long x);

    static long inward(long x) {
        for (int i = 0; i < 200; i++)
            x = tax(x) + i;
        return x;
    }

    static void jni() { sink = outward(sink); }

    static class Till {
        long fee() { return 1; }
    }

    static class OtherTill extends Till {
        long fee() { return 2; }
    }

    static Till till = new Till();

    /** The new class undoes what the compiled caller has assumed, while that is on the stack. */
    static void replace(boolean now) {
        if (now) {
            till = new OtherTill();
            loops();
        }
    }

    static void pay(boolean now) { replace(now); }

    static void checkout(boolean now) {
        pay(now);
        sink += till.fee();
    }

    static void deoptimize() {
        for (int i = 0; ; i++)
            checkout(i == 30000);
    }

    static void virtual() throws Exception {
        Runnable task = () -> sleeper(20);
        ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task))
                .join();
    }

    static void sleeper(int depth) {
        if (depth > 0) {
            sleeper(depth - 1);
            return;
        }
        before();
        java.util.concurrent.locks.LockSupport.parkNanos(1000000);
        after();
    }

    static void before() { spin(20000000); }

    static void after() { spin(20000000); }

    static void spin(int rounds) {
        for (int i = 0; i < rounds; i++)
            sink++;
    }

    static void tower(int depth) {
        if (depth > 0)
            tower(depth - 1);
        else
            loops();
    }

    // Not final: a short loop of a known length gets no safepoint, and so no record of its method.
    static int packing = Integer.getInteger("packing", 1000);

    static long pack(long x, int rounds) {
        for (int i = 0; i < rounds; i++)
            x = x * 6364136223846793005L + NUMBERS[i & 4095];
        return x;
    }

    static long ship(long x, long rounds) {
        for (long i = 0; i < rounds; i++)
            x = x * 6364136223846793005L + i;
        return x;
    }

    static void orders() { sink = ship(pack(sink, packing), 3 * 1000); }

    static void play(String scene) throws Throwable {
        switch (scene) {
        case "calls": calls(); break;
        case "loops": loops(); break;
        case "stubs": stubs(); break;
        case "jni": jni(); break;
        case "deoptimize": deoptimize(); break;
        case "virtual": virtual(); break;
        case "orders": orders(); break;
        default: tower(Integer.parseInt(scene));
        }
    }

    static void repeat(String scene) {
        System.out.println("ready");
        try {
            for (;;)
                play(scene);
        } catch (Throwable error) {
            throw new AssertionError(error);
        }
    }

    public static void main(String[] arguments) {
        if (arguments.length > 1)
            System.load(arguments[1]);
        new Thread(() -> repeat(arguments[0]), "shop").start();
    }
}
