"""The AAR, and the Kotlin sample: compiled, run on the JVM, shrunk, and built into a signed APK.

Gradle and the NDK are not used. The APK's native files are those for this machine.
"""

import json
import os
import re
import sys
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
from PIL import Image

from tests.bindings.java import jvm
from tests.bindings.support import DEMO, ROOT, run

APP = ROOT / "examples/android_app/src/main"
KOTLIN = Path(os.environ["GEARBOX_KOTLIN"])
LIBRARIES = ["libgearbox.so", "libgearbox_jni.so", "libgearbox_validation_child.so"]
ABSENT = "-dontwarn kotlin.**,org.jetbrains.**,java.lang.invoke.*"
DRIVER = """
import com.example.gearbox.*;
import java.io.File;
import java.nio.file.*;

public class Driver {
  public static void main(String[] paths) throws Exception {
    android.content.Context context = new android.content.Context();
    context.assets = new File(paths[0]);
    context.noBackupFiles = new File(paths[1]);
    byte[] bytes = Files.readAllBytes(Path.of(paths[1], "grey"));
    int[] grey = new int[bytes.length];
    for (int i = 0; i < bytes.length; ++i) {
      grey[i] = bytes[i] & 255;
      bytes[i] ^= 128;
    }
    try (Classifier classifier = new Classifier(context)) {
      System.out.println("class " + classifier.classify(grey));
    }
    System.out.println("sure " + (ClassifierKt.classifyOnce(context, bytes)[9] > 0.5));
  }
}
"""


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return tmp_path_factory.mktemp("apk")


@pytest.fixture(scope="module")
def aar(work):
    """Unpacked, with native files as `./dev aar` adds them from an NDK."""
    options = ["--android-jar", jvm.ANDROID_JAR, "--jni", jvm.NATIVE.parent, "--ndk", "27"]
    path = run(sys.executable, ROOT / "bindings/java/make_aar.py", work, *options).stdout.strip()
    zipfile.ZipFile(path).extractall(work / "aar")
    return work / "aar"


@pytest.fixture(scope="module")
def shrunk(aar, work):
    """The app, the library and Kotlin's, after ProGuard with the AAR's rules."""
    against = jvm.joined(aar / "classes.jar", jvm.ANDROID_JAR)
    options = ["-Werror", "-cp", against]
    environment = os.environ | {"CONDA_PREFIX": str(KOTLIN)}
    run(KOTLIN / "bin/kotlinc", *options, APP / "kotlin", "-d", work / "app.jar", env=environment)
    [standard] = KOTLIN.rglob("kotlin-stdlib.jar")
    rules = [f"@{aar / 'proguard.txt'}", "-keep public class com.example.** { public *; }"]
    for jar in [work / "app.jar", aar / "classes.jar", standard]:
        rules.append(f"-injars {jar}(!META-INF/**,**.class)")
    rules += [f"-libraryjars {jvm.ANDROID_JAR}", f"-outjars {work / 'shrunk.jar'}"]
    # The target turns lambdas into classes, as Android's own tools do and dx does not.
    run("proguard", *rules, "-target 1.7", "-dontoptimize", "-dontnote", ABSENT)
    return work / "shrunk.jar"


def test_an_aar_without_an_ndk_says_so(tmp_path):
    done = run(ROOT / "dev", "aar", tmp_path, env=os.environ | {"ANDROID_NDK_HOME": ""})
    assert "native libraries are left out" in done.stderr
    assert done.stdout.endswith("-without-native-libraries.aar\n")


def test_c_code_builds_against_the_prefab_package(aar, tmp_path):
    module = aar / "prefab/modules/gearbox"
    libraries = module / "libs/android.x86_64"
    assert json.loads((libraries / "abi.json").read_text())["abi"] == "x86_64"
    flags = [f"-I{module / 'include'}", f"-L{libraries}", "-lgearbox"]
    run("gcc", ROOT / "examples/c_api/classify.c", *flags, "-o", tmp_path / "classify")


def test_the_shrunk_sample_classifies_its_picture(shrunk, tmp_path):
    (tmp_path / "grey").write_bytes(Image.open(DEMO / "picture.png").tobytes())
    (tmp_path / "Driver.java").write_text(DRIVER)
    path = jvm.compile_java([tmp_path / "Driver.java"], tmp_path, shrunk)
    said = jvm.java(path, "Driver", APP / "assets", tmp_path)
    assert {"class 9", "sure true"} <= set(said.splitlines())
    assert "Classifier: selected " in said


def merged_manifest(aar, path):
    ElementTree.register_namespace("android", "http://schemas.android.com/apk/res/android")
    app, library = (ElementTree.parse(f / "AndroidManifest.xml") for f in (APP, aar))
    app.getroot().set("package", "com.example.gearbox")
    app.getroot().insert(0, library.find("uses-sdk"))
    app.find("application").extend(library.find("application"))
    app.write(path)
    return path


def test_the_apk_is_built_and_verified(aar, shrunk, tmp_path):
    dx = ["java", "-cp", os.environ["GEARBOX_DX"], "com.android.dx.command.Main", "--dex"]
    run(*dx, "--min-sdk-version=24", f"--output={tmp_path / 'classes.dex'}", shrunk)
    manifest = merged_manifest(aar, tmp_path / "AndroidManifest.xml")
    resources = "/usr/share/android-framework-res/framework-res.apk"
    inputs = ["-M", manifest, "-A", APP / "assets", "-I", resources]
    run("aapt", "package", *inputs, "-0", "tflite", "-F", tmp_path / "unaligned.apk")
    with zipfile.ZipFile(tmp_path / "unaligned.apk", "a") as apk:
        apk.write(tmp_path / "classes.dex", "classes.dex")
        for name in LIBRARIES:
            apk.writestr(f"lib/x86_64/{name}", (aar / "jni/x86_64" / name).read_bytes())
    run("zipalign", "-p", "4", "unaligned.apk", "app.apk", cwd=tmp_path)
    key = ["-keystore", "keys", "-storepass", "sample", "-keyalg", "RSA", "-dname", "CN=sample"]
    run("keytool", "-genkeypair", *key, cwd=tmp_path)
    run("apksigner", "sign", "--ks", "keys", "--ks-pass", "pass:sample", "app.apk", cwd=tmp_path)

    apk = tmp_path / "app.apk"
    assert "Scheme v2): true" in run("apksigner", "verify", "--verbose", apk).stdout
    run("zipalign", "-c", "-p", "4", apk)
    badging = run("aapt", "dump", "badging", apk).stdout
    assert "launchable-activity: name='com.example.gearbox.MainActivity'" in badging
    assert "sdkVersion:'24'" in badging
    assert "libOpenCL.so" in run("aapt", "dump", "xmltree", apk, "AndroidManifest.xml").stdout
    classes = re.findall(r"Class descriptor *: '(.*)'", run("dexdump", apk).stdout)
    assert {"Lcom/example/gearbox/MainActivity;", "Ldev/gearbox/Native;"} <= set(classes)
    assert zipfile.ZipFile(apk).read("assets/model.tflite") == (DEMO / "model.tflite").read_bytes()
