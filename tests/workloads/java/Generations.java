package shop;

import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.LockSupport;

/**
 * Usage: shop.Generations FIRST COUNT. As Churn, but with numbers of seven digits, and each class
 * is compiled, deoptimized and waits too. After each collection it prints how many classes have gone.
 */
public class Generations extends ClassLoader {
    public static class Made0000000 implements Runnable {
        static volatile long sink;

        static void inner_0000000(int step) {
            for (int i = 0; i < 500; i++)
                sink++;
            // The compiler leaves out a branch that was never taken, and then has to start anew.
            if (step == 2000)
                LockSupport.parkNanos(80_000_000);
        }

        static void outer_0000000(int step) { inner_0000000(step); }

        public void run() {
            for (int step = 0; step < 4000; step++)
                outer_0000000(step);
        }
    }

    Void play(String template, int number) throws Exception {
        byte[] bytes = template.replace("0000000", "" + number).getBytes("ISO-8859-1");
        ((Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance()).run();
        return null;
    }

    public static void main(String[] arguments) throws Exception {
        String file = System.getProperty("java.class.path") + "/shop/Generations$Made0000000.class";
        String template = new String(Files.readAllBytes(Paths.get(file)), "ISO-8859-1");
        int first = Integer.parseInt(arguments[0]), count = Integer.parseInt(arguments[1]);
        for (int number = first; number < first + count; number++) {
            int own = number;
            FutureTask<Void> task = new FutureTask<>(() -> new Generations().play(template, own));
            new Thread(task, "java-" + number).start();
            task.get();
            if (number % 10 == 0) {
                System.gc();
                System.out.println(
                        ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
            }
        }
    }
}
