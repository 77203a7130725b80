package shop;

import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Usage: shop.Churn COUNT. Loads, runs and drops classes that differ in nothing but the numbers in
 * their names. Each runs in a thread that has its number too.
 */
public class Churn extends ClassLoader {
    public static class Made00000 implements Runnable {
        static volatile long sink;

        static void inner00000(int rounds) {
            for (int i = 0; i < rounds; i++)
                sink++;
        }

        static void outer00000() { inner00000(200); }

        public void run() {
            for (int i = 0; i < 2000; i++)
                outer00000();
        }
    }

    Runnable make(String template, String number) throws Exception {
        byte[] bytes = template.replace("00000", number).getBytes(StandardCharsets.ISO_8859_1);
        return (Runnable) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
    }

    public static void main(String[] arguments) throws Exception {
        String file = System.getProperty("java.class.path") + "/shop/Churn$Made00000.class";
        String template = new String(Files.readAllBytes(Paths.get(file)), "ISO-8859-1");
        System.out.println("ready");
        System.in.read();
        for (int i = 1; i <= Integer.parseInt(arguments[0]); i++) {
            String number = Integer.toString(100000 + i).substring(1);
            Thread thread = new Thread(new Churn().make(template, number), "made-" + number);
            thread.start();
            thread.join();
            if (i % 2 == 0)
                System.gc();
        }
        System.out.println(
                "unloaded " + ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
