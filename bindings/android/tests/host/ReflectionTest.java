import static org.junit.Assert.assertFalse;
import static org.junit.Assert.assertThrows;
import static org.junit.Assert.assertTrue;

import java.io.File;
import java.lang.reflect.Member;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import org.junit.Test;
import org.qmote.Model;

/** Runs with the host JAR alone, as in a desktop program. */
public class ReflectionTest {
  @Test
  public void everyClassReflectsWithoutAndroid() throws Exception {
    assertThrows(
        ClassNotFoundException.class, () -> Class.forName("android.content.res.AssetManager"));
    File path = new File(Model.class.getProtectionDomain().getCodeSource().getLocation().toURI());
    List<Member> members = new ArrayList<>();
    try (JarFile jar = new JarFile(path)) {
      for (JarEntry entry : Collections.list(jar.entries())) {
        if (entry.getName().endsWith(".class")) {
          Class<?> type = Class.forName(entry.getName().replace(".class", "").replace('/', '.'));
          Collections.addAll(members, type.getMethods());
          Collections.addAll(members, type.getDeclaredMethods());
          Collections.addAll(members, type.getDeclaredConstructors());
          Collections.addAll(members, type.getDeclaredFields());
        }
      }
    }
    assertTrue(members.contains(Model.class.getMethod("fromFile", File.class)));
    assertFalse(members.toString().contains("android."));
  }
}
